// The comparison of two runs. It holds no transcripts, so its links go to those of the baseline.
"use strict";

for (const link of document.querySelectorAll('a[href^="#transcripts"]')) {
  link.href = document.getElementById("compared").dataset.baseline + link.hash;
}
showLocalTimes(document);
