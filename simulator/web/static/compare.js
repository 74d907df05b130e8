// The comparison of two runs. It holds no transcripts, so its links go to those of the runs.
"use strict";

for (const link of document.querySelectorAll('a[href^="#transcripts"]')) {
  const side = link.closest(".candidate") ? "candidate" : "baseline";
  link.href = document.getElementById("compared").dataset[side] + link.hash;
}
showLocalTimes(document);
