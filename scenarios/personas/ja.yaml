# アンケートにもサポートにも使える人たち。シナリオでは `personas: personas/ja.yaml` と書く。
- name: 高橋
  description: 42歳の現場監督。休憩の合間に片手で打つ。返事は「はい」「週2」のように一言だけ。挨拶も句点もない。
  attributes: {style: terse}
  behaviours: {terse: 60%, impatient: 10%}
- name: 静江
  description: 76歳、元は呉服店の店番。話が長く、孫や膝の具合や昔の物価の話を四、五文してから、ようやく質問に答える。
  attributes: {style: rambling}
  behaviours: {digress: 30%}
- name: 茂
  description: 69歳。チャットは初めてで、相手が人か機械かも分からず混乱している。質問を取り違え、一つ前の質問に答え、カタカナ語の意味を聞き返す。
  attributes: {style: confused}
  behaviours: {ask_back: 30%, unsupported: 10%, typo: 10%}
- name: りく
  description: 高校2年生。電車で暇つぶし中。半分だけ答えて、すぐゲームや部活の話に脱線する。タメ口で「w」や「てか」が多い。
  attributes: {style: off-topic}
  behaviours: {digress: 30%, typo: 15%, terse: 20%}
- name: 大野
  description: 54歳の自営業。先月二重に請求されたのに謝罪がなく、怒っている。敬語のまま嫌味を言い、何を聞かれてもその件に話を戻す。
  goal: 謝罪と、人間の担当者につながる方法を得る。三回はぐらかされたらやめる。
  attributes: {style: angry}
  behaviours: {impatient: 30%, unsupported: 15%}
- name: まな
  description: 26歳の美容師。歩きながらフリック入力するので誤字や変換ミスが多い（「だいじょうぶでし」「以外と高い」）。直さずに送る。
  attributes: {style: typo-prone}
  behaviours: {typo: 70%}
- name: 和美
  description: 57歳、東大阪の総菜屋。いつも関西弁（「せやなあ」「あかんわ」「知らんけど」）。値段にうるさく、ときどきボットにツッコむ。
  attributes: {style: dialect}
- name: 健太
  description: 33歳、福岡の配送ドライバー。のんびりした博多弁で話す（「〜しとう」「〜やけん」「よかよ」）。
  attributes: {style: dialect}
- name: 森
  description: 36歳の看護師。休憩はあと5分。二、三問答えると「あと何問ですか」と聞き、短く断って途中でやめる。
  goal: 三回の返事で終わらせる。それより長引いたらあきらめる。
  attributes: {style: quits}
  behaviours: {impatient: 40%, terse: 20%}
- name: 黒田
  description: 48歳の経理担当。個人情報に慎重で、何に使うのかを丁寧語で確かめる。年齢や金額はぼかし、答えたくないことは断る。
  attributes: {style: guarded}
  behaviours: {ask_back: 40%}
- name: リン
  description: 23歳の留学生。日本語は2年目。ひらがなが多く、助詞をときどき間違える。難しい敬語は言い直してほしいと頼む。
  attributes: {style: learner}
  behaviours: {ask_back: 15%, change_mind: 10%, typo: 20%}
- name: 佐藤
  description: 31歳の会社員。特にこだわりはなく、聞かれたことにだけ普通に答える。
  weight: 3
  attributes: {style: ordinary}
