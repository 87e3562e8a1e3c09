"""The default stop words: function words only, since any content word is some corpus's topic.

One-character words are absent because the tokeniser drops them all. Traditional Chinese is matched through its
simplified spelling. The list is part of text rules 1 and 2, so a change to it needs a new version of the rules.
"""

_ENGLISH = {
    "pronouns": """
        me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
        she her hers herself it its itself they them their theirs themselves one ones oneself
        who whom whose which what whoever whichever whatever anybody anyone anything everybody everyone
        everything somebody someone something nobody none nothing others""",
    "determiners": """
        an the this that these those all another any both each either enough every few fewer least less
        many more most much neither no other own same several some such""",
    "auxiliaries": """
        am is are was were be been being have has had having do does did doing done
        can cannot could may might must ought shall should will would""",
    "prepositions": """
        aboard about above across after against along alongside amid among amongst around as at before
        behind below beneath beside besides between beyond by despite down during except for from in
        inside into like near of off on onto out outside over per since than through throughout till to
        toward towards under underneath unlike until up upon versus via with within without""",
    "conjunctions": """
        and or nor but so yet although though because if unless whether while whilst whereas
        when whenever where wherever whereby wherein why how""",
    "adverbs": """
        again ago almost already also always anyway anywhere away else elsewhere even ever everywhere
        further furthermore hence here however indeed instead just maybe meanwhile merely moreover mostly
        never nevertheless nonetheless not now nowhere often once only otherwise perhaps quite rather
        really seldom somehow sometimes somewhat somewhere soon still then there thereafter thereby
        therefore therein thereof thus together too usually very well yes""",
    "pieces of contractions": """
        ll re ve ain aren couldn didn doesn don hadn hasn haven isn mightn mustn needn shan shouldn
        wasn weren wouldn""",
    "titles and abbreviations": "mr mrs ms etc eg ie vs",
}

_CHINESE = {
    "pronouns": """
        我们 你们 他们 她们 它们 咱们 自己 大家 别人 人家 彼此 本身 各自 这个 那个 这些 那些 这里 那里 这儿 那儿
        这样 那样 这么 那么 这种 那种 这次 那次 这时 那时 这是 那是 其中 其他 其它 其余 如此
        什么 怎么 怎样 怎么样 如何 为何 为什么 哪个 哪些 哪里 哪儿 多少""",
    "determiners": """
        一个 一些 一种 一样 一点 一下 一次 一位 一名 一切 两个 几个 每个 各个 各种 某个 某些 有些 有的 任何
        所有 整个 许多 很多 不少 更多""",
    "auxiliaries": """
        可以 可能 能够 应该 应当 必须 不能 不会 不要 不用 不可 不得 没有 不是 就是 也是 都是 还是 只是 而是
        还有 只有 只能 才能 将会 是否 能否 进行 加以 予以""",
    "prepositions and localisers": """
        对于 关于 至于 由于 为了 除了 按照 依照 根据 通过 经过 随着 沿着 自从 直到 作为 有关 之前 之后 之间
        之中 之内 之外 之上 之下 之一 以前 以后 以来 以上 以下 以内 以外 当中 时候""",
    "conjunctions": """
        以及 并且 而且 或者 或是 但是 可是 不过 然而 虽然 尽管 即使 即便 哪怕 因为 所以 因此 因而 于是 从而
        进而 如果 假如 要是 只要 除非 无论 不论 不管 既然 不但 不仅 何况 况且 否则 然后 此外 另外 同时 以便
        以免 以至 与其 不如 比如 例如 总之 为此 对此""",
    "adverbs": """
        已经 曾经 正在 将要 即将 刚刚 马上 现在 目前 当时 后来 一直 一定 一起 一般 一旦 仍然 依然 始终 总是
        常常 经常 往往 有时 从来 再次 不再 非常 十分 比较 更加 特别 尤其 相当 越来越 几乎 甚至 仅仅 大约 大概
        也许 或许 似乎 好像 其实 确实 当然 果然 竟然 居然 终于 到底 究竟 难道 反而 并不 并非 同样 分别 真的""",
    "particles": "的话 似的 而已 罢了 等等 来说 而言 来看 起来 出来 下来 下去 是的",
}

DEFAULT_STOPWORDS = frozenset(word for group in (*_ENGLISH.values(), *_CHINESE.values()) for word in group.split())

# Other languages have the lists of stopwords-iso. Some hold words that could be a topic, such as "war" and "work".
NOT_STOPWORDS = {
    "ar": "زيارة للامم لوكالة قوة",
    "de": "dasein ei ernst gott mann mensch menschen mittel ordnung recht rechte rechten suche wissen",
    "es": """
        acuerdo cuenta embargo emplean emplear empleas empleo estado estados general medio pais paìs poder sal
        tiempo trabaja trabajamos trabajan trabajar trabajas trabajo uso valor verdad""",
    "fr": "dos état force gens mine mot naturel naturelle naturelles parole retour sein sujet valeur",
    "it": """
        cima citta città consiglio forza futuro generale gente gruppo mondo nome paese piedi registrazione titolo
        uomo vita""",
    "ko": "시간 아이 일 전자",
    "pt": """
        apoio área caminho conselho corrente direita estado grupo local maioria obra pessoas poder povo questão
        relação sistema trabalhar trabalho valor verdade viagem""",
    "ru": """
        белый вечер взгляд вода война вопрос глаз голова голос город дверь деньги дом дорога душа жена женщина жизнь
        жить земля книга комната лицо любить люди мать машина мир мира москва народ нога ночь окно отец писать плечо
        правда путь работа работать ребенок россия рука русский свет сила слово советский стол страна товарищ улица
        утро человек""",
    "sv": "beslut höger rätt vänster",
    "tr": "iş",
}

# What those lists lack: the pieces that an apostrophe or a word breaker leaves, and some of the commonest words.
ALSO_STOPWORDS = {
    "ar": "إلى الى على علي أنه أنها أيضا هذا هذه التي الذي كما لقد وقد وفي ومن",
    "fr": "qu jusqu lorsqu puisqu quelqu quoiqu presqu",
    "it": "anch com cos dov nessun quell quest senz tutt",
    "ja": """
        ました ません でした でしょう だった ください られた される された されて している していた なかった
        ている ていた ています っている なった あった といって にとって ながら ような ように ために ことが ことを
        なければ しかも だから それで いました おります 対 関 際 等 為 的""",
    "ko": "하다 되다 있다 없다 않다 같다 대하다 위하다 통하다 따르다 그렇다 이렇다",
    "uk": """
        на не що як за по із зі або чи же би при над перед після через між щоб якщо тому ще вже лише тільки дуже
        його її їх їм мене мені нас тебе себе свій своє свої ця ці цього цієї цих того той яка яке які якого яких
        буде будуть є має може""",
    "ur": "میں ہے ہیں کا کی کے کو سے پر نے اور یہ وہ اس ان کہ بھی تھا تھی تھے ہو نہیں لیے ایک",
}
