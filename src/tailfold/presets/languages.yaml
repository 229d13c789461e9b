# By ISO 639-3 code: the English name, the other codes in use (ISO 639-1 first),
# and the words that stand in for a mention, a link and a retweet.
eng: {name: English, codes: [en], user: user, link: link, retweet: retweet}
amh: {name: Amharic, codes: [am], user: ተጠቃሚ, link: አገናኝ, retweet: ዳግም ትዊት}
arb: {name: Arabic, codes: [ar, ara], user: مستخدم, link: رابط, retweet: إعادة تغريد}
ben: {name: Bengali, codes: [bn], user: ব্যবহারকারী, link: লিংক, retweet: রিটুইট}
deu: {name: German, codes: [de, ger], user: Nutzer, link: Link, retweet: Retweet}
fas: {name: Persian, codes: [fa, per, pes], user: کاربر, link: پیوند, retweet: ریتوییت}
fra: {name: French, codes: [fr, fre], user: utilisateur, link: lien, retweet: retweet}
hau: {name: Hausa, codes: [ha], user: mai amfani, link: mahaɗi, retweet: sake wallafawa}
hin: {name: Hindi, codes: [hi], user: उपयोगकर्ता, link: लिंक, retweet: रीट्वीट}
ind: {name: Indonesian, codes: [id], user: pengguna, link: tautan, retweet: retweet}
ita: {name: Italian, codes: [it], user: utente, link: link, retweet: retweet}
jpn: {name: Japanese, codes: [ja], user: ユーザー, link: リンク, retweet: リツイート}
khm: {name: Khmer, codes: [km], user: អ្នកប្រើ, link: តំណ, retweet: ចែករំលែក}
kor: {name: Korean, codes: [ko], user: 사용자, link: 링크, retweet: 리트윗}
mya: {name: Burmese, codes: [my, bur], user: အသုံးပြုသူ, link: လင့်ခ်, retweet: ပြန်မျှဝေ}
nep: {name: Nepali, codes: [ne, npi], user: प्रयोगकर्ता, link: लिङ्क, retweet: रिट्वीट}
ori: {name: Odia, codes: [or, ory], user: ବ୍ୟବହାରକାରୀ, link: ଲିଙ୍କ, retweet: ରିଟ୍ୱିଟ}
pan: {name: Punjabi, codes: [pa], user: ਵਰਤੋਂਕਾਰ, link: ਲਿੰਕ, retweet: ਰੀਟਵੀਟ}
pol: {name: Polish, codes: [pl], user: użytkownik, link: link, retweet: retweet}
por: {name: Portuguese, codes: [pt], user: usuário, link: link, retweet: retuíte}
rus: {name: Russian, codes: [ru], user: пользователь, link: ссылка, retweet: ретвит}
spa: {name: Spanish, codes: [es], user: usuario, link: enlace, retweet: retuit}
swa: {name: Swahili, codes: [sw, swh], user: mtumiaji, link: kiungo, retweet: tuma tena}
tel: {name: Telugu, codes: [te], user: వినియోగదారు, link: లింక్, retweet: రీట్వీట్}
tur: {name: Turkish, codes: [tr], user: Kullanıcı, link: Bağlantı, retweet: Retweet}
urd: {name: Urdu, codes: [ur], user: صارف, link: لنک, retweet: ری ٹویٹ}
zho: {name: Chinese, codes: [zh, chi, cmn], user: 用户, link: 链接, retweet: 转发}
