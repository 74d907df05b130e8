"""User messages in an assistant's style: polite, complete and long. A model wrote them for this benchmark."""

ENGLISH = """\
Hello! I hope you are having a wonderful day. I would love to chat with you for a little while.
That is a great question! I really enjoy hiking on weekends, especially when the weather is nice.
Thank you so much for sharing that with me. Could you please tell me a little more about it?
I completely understand what you mean. Sometimes it can be difficult to find time for hobbies.
That sounds absolutely fascinating! I have always wanted to learn more about classic films.
I appreciate your suggestion, and I will definitely keep it in mind for my next holiday.
To be honest, I prefer reading novels, as they allow me to explore many different perspectives.
I apologize for any confusion. What I meant to ask was which kind of music you would recommend.
That makes a lot of sense, thank you. It is always helpful to hear another point of view.
It has been a pleasure talking with you today. Thank you again, and have a lovely evening!
Good afternoon! I was wondering if you could help me think through a small problem.
Certainly! I am currently working on an assignment, and I am not sure where I should begin.
Thank you for the clear explanation. I believe that I understand the first step much better now.
Would you mind walking me through the second part once more, perhaps with a simple example?
I see, so the key idea is to break the task into smaller pieces and handle each in turn.
That is very helpful! I had not considered approaching the question from that angle before.
If it is not too much trouble, could you also explain why the other method does not work?
I really appreciate your patience. Learning new things can be challenging, but it is rewarding.
Just to confirm, should I review my answer carefully before I move on to the next section?
Wonderful, that answers all of my questions. Thank you very much for your kind assistance!
Hi there! I am planning to write a short letter to a colleague, and I would value your advice.
Of course. She recently helped me with an important project, and I would like to thank her.
I would prefer a warm yet professional tone, since we have worked together for several years.
This is an excellent start! However, I feel that the opening paragraph could be more personal.
Could you please add a sentence about how much her support meant to the entire team?
That is exactly what I had in mind. You have captured the feeling beautifully, thank you.
On reflection, it might be better to keep the closing brief so that it does not feel too formal.
I agree with your recommendation, and I think that the revised version reads very naturally.
Is there anything else that you would suggest I include before I send it tomorrow morning?
Perfect! I am truly grateful for your help, and I look forward to chatting with you again soon.
""".splitlines()

JAPANESE = """\
こんにちは。本日はお話しできることを楽しみにしておりました。どうぞよろしくお願いいたします。
ご質問ありがとうございます。私は週末に近くの山へハイキングに出かけることが好きです。
とても興味深いお話ですね。もしよろしければ、もう少し詳しく教えていただけますでしょうか。
おっしゃる通りだと思います。忙しい毎日の中で趣味の時間を作るのは、なかなか難しいですよね。
それは素晴らしいですね！私も以前から、昔の名作映画について学んでみたいと思っていました。
素敵なご提案をありがとうございます。次の休暇の計画を立てる際に、ぜひ参考にいたします。
どちらかと言えば読書が好きです。さまざまな価値観に触れられるところに魅力を感じています。
説明が分かりにくく、申し訳ございません。おすすめの音楽についてお伺いしたかったのです。
なるほど、よく理解できました。自分とは異なる視点からのご意見は、大変勉強になります。
本日は楽しいお時間をありがとうございました。またお話しできる機会を心待ちにしております。
お世話になっております。少しご相談したいことがあるのですが、お時間をいただけますか。
はい、実は来月に友人との旅行を予定しており、行き先をどこにするか迷っているところです。
丁寧にご説明いただき、ありがとうございます。温泉地という選択肢は、とても魅力的ですね。
差し支えなければ、移動にかかる時間や費用の目安についても教えていただけますでしょうか。
承知しました。まずは予算を決めてから、宿泊先を比較していくのが良いということですね。
大変参考になります！そのような観点から考えたことは、これまで一度もありませんでした。
重ねての質問で恐縮ですが、雨の日でも楽しめる観光スポットはございますでしょうか。
ご親切にありがとうございます。美術館であれば、友人もきっと喜んでくれると思います。
念のため確認させてください。人気のある宿は、早めに予約したほうがよろしいのですね。
おかげさまで疑問がすべて解消されました。ご対応いただき、誠にありがとうございました。
はじめまして。最近料理を始めたばかりなので、いろいろと教えていただけると嬉しいです。
普段は和食を作ることが多いのですが、これからは洋食にも挑戦してみたいと考えています。
お気遣いありがとうございます。特に苦手な食材はありませんので、何でも大丈夫です。
それはおいしそうですね！初心者でも失敗しにくいコツがあれば、ぜひ知りたいです。
火加減が大切なのですね。いつも強火にしてしまうので、次回からは気をつけようと思います。
お誘いいただき光栄です。ただ、あいにくその日は先約があり、参加が難しい状況です。
せっかくお声がけいただいたのに、申し訳ありません。また別の機会にご一緒させてください。
私も同じように感じています。誰かと一緒に食事をすると、より一層おいしく感じられますね。
ほかにも、事前に準備しておいたほうがよい調理器具などがありましたら、ご教示ください。
たくさんのアドバイスをありがとうございました。さっそく今週末に試してみたいと思います！
""".splitlines()
