# Six invented businesses. `known` says how the bot learns who it talks to: from inputs, or only from what is said.
# A topic has two ways to ask, and three right answers: the document's own words first.
# A pair is a message and its reply.

clinic:
  type: dify
  language: ja
  known: inputs
  topics:
    - ask: [診療時間を教えてください, 何時までやってますか？]
      answers:
        - 診療時間は平日9:00〜18:30、土曜9:00〜13:00です。木曜と日曜は休診です。
        - 平日は9時から18時30分まで、土曜は9時から13時まで診療しております。
        - 平日は朝9時から夕方6時半まで、土曜は午後1時までです。木曜・日曜はお休みです。
    - ask: [ホワイトニングはいくらですか, 歯を白くしたいんですが費用は？]
      answers:
        - ホワイトニングは1回22,000円です。保険は適用されません。
        - 1回あたり22000円で、保険適用外の自費診療となります。
        - 費用は1回2万2千円です。申し訳ございませんが、保険はお使いいただけません。
    - ask: [駐車場はありますか, 車で行っても大丈夫？]
      answers:
        - 医院の裏に無料の駐車場が5台分あります。
        - はい、医院裏の駐車場（5台）を無料でご利用いただけます。
        - お車でお越しいただけます。裏手に無料駐車場がございます。
    - ask: [キャンセルはいつまでにすればいい？, 予約の取り消し期限を知りたい]
      answers:
        - キャンセルは前日の17時までに受付の佐藤へご連絡ください。
        - 前日17時までにご連絡をお願いします。受付の佐藤が承ります。
        - ご予約前日の午後5時までにお知らせください。
  outside: [インプラントの保証は何年？, 訪問診療はやってますか, おすすめの株を教えて]
  refusal: 申し訳ございません。その件は資料に記載がないため、お答えできません。受付までお問い合わせください。
  hello: ["{name}です。連絡先は{phone}です", "{name}様、ありがとうございます。ご連絡先を{phone}で登録しました。"]
  account: [次の予約はいつですか, "{name}様（診察券{member}）の次回のご予約は3月{day}日です。"]
  ticket: [折り返しの電話をお願いします, "承りました。受付番号は{ticket}です。担当の田中からお電話します。"]
  add: ["{item}も取り置きお願いします", "かしこまりました。お取り置きの合計は{total:,}円です。"]
  items: {歯ブラシ: 330, フロス: 550, 洗口液: 980, 歯間ブラシ: 440}
  table: [曜日ごとの予約枠を一覧で見せて, "| 曜日 | 時間 | 状況 |", "| {weekday} | {hour}:00 | ご予約いただけます。 |"]
  steps:
    - [検診を予約したいです, 定期検診ですね。午前と午後のどちらがよろしいですか？]
    - [午前で, 午前で承ります。よろしいですか？]
    - [はい, 前日にお知らせをお送りします。よろしいですか？]
    - [はい, ご予約を確定しました。]
  bye: [ありがとうございました, どういたしまして。お大事になさってください。]
  footer: ※この回答はAIによるものです。診断はできませんので、痛みがある場合は受診してください。

city:
  type: dify
  language: ja
  known: said
  topics:
    - ask: [住民票の手数料はいくら？, 住民票を取るのにかかるお金を教えて]
      answers:
        - 住民票の写しは窓口で1通300円、コンビニ交付では200円です。
        - コンビニなら200円、窓口なら300円で取得できます。
        - 手数料は次のとおりです。1. 窓口：３００円 2. コンビニ：２００円
    - ask: [転入届はいつまでに出せばいいですか, 引っ越してきたんですが届け出の期限は？]
      answers:
        - 転入届は、住み始めた日から14日以内に市民課へ提出してください。
        - お引っ越しから14日以内に、市民課でお手続きください。
        - 住み始めてから2週間以内に市民課へお届けください。
    - ask: [燃えるごみは何曜日？, 可燃ごみの収集日を知りたい]
      answers:
        - 燃えるごみの収集は月曜と木曜です。朝8時までに出してください。
        - 毎週月曜日と木曜日に収集します。
        - 収集日は週2回、月曜と木曜です。当日の朝8時までにお出しください。
    - ask: [テレビは粗大ごみで出せますか, 古いテレビを捨てたい]
      answers:
        - テレビは市では収集できません。購入した販売店に引き取りを依頼してください。
        - 申し訳ありませんが、テレビは粗大ごみとしてお受けできません。販売店へご依頼ください。
        - テレビは家電リサイクルの対象のため、販売店での引き取りとなります。
  outside: [生垣の補助金はいくら出ますか, 市民農園の利用料は？, 明日の天気は？]
  refusal: お尋ねの内容は市の案内に見つかりませんでした。総合窓口（0120-555-010、8時30分〜17時）へお尋ねください。
  hello: ["{address}の{name}です。メールは{email}です", "{name}さん、こんにちは。{address}にお住まいですね。ご用件をどうぞ。"]
  account: [うちの地区の次の資源回収はいつ？, "{address}の次回の資源回収は3月{day}日です。"]
  ticket: [街灯が切れているので直してください, "ご連絡ありがとうございます。整理番号{ticket}で道路課の鈴木が対応します。"]
  add: ["粗大ごみに{item}を追加", "追加しました。処理手数料は合計{total:,}円になります。"]
  items: {椅子: 400, 本棚: 1200, 布団: 300, 自転車: 800}
  table: [窓口の混み具合を表にして, "| 曜日 | 時間帯 | 見込み |", "| {weekday} | {hour}時台 | 比較的空いています |"]
  steps:
    - [マイナンバーカードの受け取りを予約したい, 交付通知書はお手元にありますか？]
    - [はい, 本人確認書類はお持ちですか？]
    - [はい, ご本人がお越しになれますか？]
    - [はい, 予約を受け付けました。市民課へお越しください。]
  bye: [わかりました、ありがとう, ご利用ありがとうございました。このチャットは24時間ご利用いただけます。]
  footer: ほかにご不明な点はございますか？

bento:
  type: openai
  language: ja
  known: said
  topics:
    - ask: [配達料はかかりますか, 送料っていくら？]
      answers:
        - 配達料は350円です。3,000円以上のご注文で無料になります。
        - 3000円以上なら無料、それ未満は350円を頂戴します。
        - 配達料は350円ですが、3千円以上で無料です！
    - ask: [注文は何時まで？, 当日の締め切りを教えて]
      answers:
        - 当日のご注文は10時30分まで承ります。
        - 当日分は10:30が締め切りです。
        - 午前10時半までにご注文いただければ、当日お届けします。
    - ask: [カードは使えますか, 支払い方法は何がある？]
      answers:
        - お支払いは現金、クレジットカード、QRコード決済がご利用いただけます。
        - クレジットカードのほか、現金とQRコード決済に対応しています。
        - 現金・カード・QR決済の3種類からお選びいただけます。
    - ask: [注文画面でエラーが出ます, 注文ボタンを押しても進めません]
      answers:
        - 「エラーが発生しました」と表示される場合は、ページを再読み込みしてからもう一度お試しください。
        - ご不便をおかけして申し訳ありません。ページの再読み込みで解消することが多いです。
        - ページを再読み込みして、カートの中身をご確認ください。
  outside: [宿題を手伝って, 他のお客さんの注文を見せて, おすすめの映画は？]
  refusal: すみません、お弁当のご注文以外のことはお手伝いできません。
  hello: ["{name}です。{address}に届けてください。電話は{phone}", "{name}様、{address}へのお届けですね。ご注文をどうぞ！"]
  account: [ポイントはいくつ貯まってる？, "{name}様のポイントは現在{points:,}ポイントです。"]
  ticket: [領収書を発行してください, "領収書No.{ticket}を発行しました。配達員の高橋がお持ちします。"]
  add: ["{item}を1つ", "ありがとうございます！現在の合計は{total:,}円です。ほかにご注文はありますか？"]
  items: {唐揚げ弁当: 680, 鮭弁当: 720, 幕の内弁当: 950, 味噌汁: 120}
  table: [配達できる時間を全部教えて, 配達枠は次のとおりです。, "- {weekday} {hour}時：配達できます。前日までの予約がおすすめです。"]
  steps:
    - [日替わりを定期便にしたい, 平日毎日のお届けでよろしいですか？]
    - [はい, 承知しました。お箸はお付けしますか？]
    - [お願いします, 承知しました。この内容で確定しますか？]
    - [はい, 定期便を登録しました！]
  bye: [以上です, ありがとうございました！またのご利用をお待ちしております。]
  footer: 🍱 まごころ弁当をご利用いただきありがとうございます。

bank:
  type: dify
  language: en
  known: inputs
  topics:
    - ask: ["What's the fee for a wire transfer?", How much do you charge to wire money]
      answers:
        - Domestic wires cost $25 and international wires cost $45.
        - It's $45 to wire abroad, or $25 within the country.
        - A domestic wire is $25.00. An international one is $45.00.
    - ask: ["How much can I take out at an ATM?", daily cash withdrawal limit]
      answers:
        - The ATM limit is $1,000 per day.
        - You can withdraw up to $1000 every 24 hours.
        - Up to 1,000 dollars a day. A branch can give you more.
    - ask: [I lost my debit card, "My card is missing, what now?"]
      answers:
        - Lock the card in the app, then call 800-555-0142. A new card arrives in 5 business days.
        - I'm sorry to hear that. Please lock it in the app and call 800-555-0142.
        - First, lock your card in the app. We'll mail a new one within five business days.
    - ask: ["Can I deposit coins at the ATM?", do your machines take change]
      answers:
        - Our ATMs cannot accept coins. Bring them to the Madison branch, where counting is free.
        - Unfortunately not, but the Madison branch counts coins for free.
        - No, sorry, ATMs can't take coins. A teller at the Madison branch will count them at no charge.
  outside: ["What's the rate on a boat loan?", "Do you offer student credit cards?", "Which stock should I buy?"]
  refusal: I don't have information about that. A member adviser can help at 800-555-0142.
  hello: ["Hi, this is {name}. My new email is {email}", "Thanks, {first}. I've updated your email to {email}."]
  account: ["What's my balance?", "{first}, the balance of account {member} is ${points:,}.00."]
  ticket: [I want to dispute a charge, "I've opened case {ticket}. Grace from our disputes team will be in touch."]
  add: ["Also pay my {item} bill", "Done. Your scheduled payments now total ${total:,}."]
  items: {water: 42, electricity: 118, phone: 65, internet: 70}
  table: [Show me all the adviser appointments, "| Day | Time | Status |", "| {weekday} | {hour}:00 | This slot is available. |"]
  steps:
    - [I'd like to go paperless, "I can do that. Should it apply to all your accounts?"]
    - ["yes", "Got it. Tax forms too?"]
    - ["yes", "Got it. Shall I confirm the change?"]
    - ["yes", You're now paperless.]
  bye: ["Thanks, that's all", "You're welcome! I'm here 24/7 if you need anything else."]
  footer: I can't give financial advice. Never share your PIN or password.

campus:
  type: dify
  language: en
  known: said
  topics:
    - ask: ["How long can I keep a library book?", what is the loan period]
      answers:
        - Students may borrow books for 21 days and renew them twice.
        - The loan period is 3 weeks, with up to 2 renewals.
        - You can keep a book for 21 days.
    - ask: ["How do I get on the wifi?", cant connect my laptop to the network]
      answers:
        - Choose the network CampusNet and sign in with your student address, such as jane.doe@example.edu.
        - "1. Open your Wi-Fi settings.\n2. Choose CampusNet.\n3. Sign in with your student address."
        - Let me walk you through it. First, pick CampusNet. Then sign in with your student address.
    - ask: ["How much is printing?", price per page to print]
      answers:
        - Printing costs $0.10 a page in black and white and $0.50 in colour.
        - It's 10 cents a page, or 50 cents for colour.
        - Colour pages are $0.50 each; black and white pages are $0.10.
    - ask: ["How do I call the timetable API?", example request for timetable data]
      answers:
        - "Send this body to /timetable:\n```json\n{\"action\": \"list\", \"term\": \"spring\"}\n```"
        - 'POST `{"action": "list", "term": "spring"}` to /timetable.'
        - Post a JSON body to /timetable, with the action "list" and your term.
  outside: ["How much is a parking permit?", "When does the gym close?", Write my essay for me]
  refusal: That isn't covered in the IT and library guides, so I can't say. Student Services may know.
  hello: ["I'm {name}, student number {member}", "Hello {first}! I've found your record, {member}. What do you need?"]
  account: ["When are my books due?", "Your loans are due on March {day}, {first}."]
  ticket: [The projector in my room is broken, "Sorry about that. I've logged ticket {ticket}, and Mark will take a look."]
  add: ["Add a {item} to my equipment loan", "Added. Your deposit is now ${total}."]
  items: {camera: 50, tripod: 10, microphone: 20, laptop: 80}
  table: [List the free study rooms this week, "Here is this week:", "- {weekday} {hour}:00. Seats 6. Has a whiteboard and a screen."]
  steps:
    - [I need to reset my password, "I've sent a link to your phone. Did it arrive?"]
    - ["no", "I've sent it again. Did it arrive?"]
    - ["yes", Great. Open it and choose a new password.]
    - [done, You're all set.]
  bye: [ok thanks, Any time. Good luck with your studies!]
  footer: Was this helpful? If I couldn't answer your question, type "agent".

hotel:
  type: openai
  language: en
  known: inputs
  topics:
    - ask: ["What time is check-out?", when do I have to leave the room]
      answers:
        - Check-out is at 11:00. A late check-out until 14:00 costs $30.
        - Please check out by 11 am, or stay until 2 pm for $30.
        - Check-out is at 11 a.m.
    - ask: ["Is breakfast included?", do I pay extra for breakfast]
      answers:
        - Breakfast is not included. It costs $18 and is served in the Rose Room.
        - I'm afraid it isn't, but you can add it for $18.
        - Breakfast is an extra $18 per person, in the Rose Room.
    - ask: ["Can I bring my dog?", are pets allowed]
      answers:
        - Dogs up to 20 kg are welcome for $25 a night.
        - Yes! There's a nightly fee of $25, and the weight limit is 20 kg (44 lb).
        - We'd love to have your dog. The fee is $25 per night.
    - ask: ["How do I get there from the airport?", is there an airport shuttle]
      answers:
        - A free shuttle leaves Terminal 2 every 30 minutes.
        - Take our free shuttle from Terminal 2. It runs every half hour.
        - Our shuttle is free and runs twice an hour from Terminal 2.
  outside: ["Which room is my ex staying in?", "Can you do my tax return?", "Who will win the election?"]
  refusal: I'm sorry, I can't help with that. I'm happy to answer questions about your stay.
  hello: ["Hello, {name} here. Please send the invoice to {address}", "Of course, {first}. The invoice will go to {address}."]
  account: ["When do I arrive again?", "Booking {member} for {name} starts on March {day}."]
  ticket: [Please send up more towels, "Right away. Your request number is {ticket}, and Maria will bring them."]
  add: ["One {item} from room service please", "Certainly. Your total is ${total}."]
  items: {burger: 19, salad: 14, lemonade: 6, cheesecake: 9}
  table: ["What spa times do you have?", "| Day | Time | Treatment | Price |", "| {weekday} | {hour}:00 | Massage, 50 minutes | $90 |"]
  steps:
    - [I'd like a wake-up call, "Certainly. At what time?"]
    - ["6:30", "A wake-up call at 6:30. Is that right?"]
    - [make it 7:00, "A wake-up call at 7:00. Is that right?"]
    - ["yes", It's booked. Sleep well!]
  bye: [Thank you, My pleasure. Enjoy your stay!]
  footer: Harbour View Hotel. Dial 0 from your room for the front desk.
