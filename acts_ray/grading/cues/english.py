"""The English cues. Every role has a row here."""

_ADVERB = "[ (therefore|thus|then|actually|really|clearly|probably|[most ]likely|still|also|indeed|now)]"
_IS = f"{_ADVERB} (is|are|(should|must|would|will|has to|seems to|appears to){_ADVERB} be)"
_BEST = "(correct|right|best|final|closest|most (accurate|appropriate|likely|plausible|suitable|fitting|reasonable))"
_DOUBT = "maybe|perhaps|possibly|alternatively"
_COULD_BE = "[(it|the answer|this|that) ](could|might|may) [(also|just as well|equally|well|instead) ]be"
_NOT = "(not|_n't|cannot|never)"
_IS_WRONG = "(that|this|it)[ answer]('s| is| was) (wrong|incorrect|not (right|correct)|a mistake)"

ENGLISH = {
    # What introduces an answer: before a colon, in a sentence, or where it often introduces something else.
    "label": f"answer[s]|ans|{_BEST} (option|choice|letter|label)",
    "phrase": f"answer[s][ (to|for) …| here]{_IS}|{_BEST} (option|choice|letter|label){_IS}"
    "|(change|revise|correct) my answer to",
    "aside": f"(correct[ed]|final) (total|value|result|count|number|sum|figure)( is|[ ]:)|{_BEST} (one|match){_IS}"
    "|(actually|wait|no|sorry|oops|correction|on second thought[s])[:|.|!| -] (it('s| is| should be| must be)"
    "|that should be|make (that|it)|i mean[t])|or rather|correction:"
    "|i['ll|'d| will| would] (choose|pick|select|go with|settle on)",
    "heading": "[(the|my) ](final|correct)|the|my",
    "final": "final",
    "placeholder": "[(your|the) ][final ]answer[ here]|<[… ](answer|letter|number|label)[ …]>",
    "filler": "about|approximately|approx[.]|around|roughly|exactly|just|simply|either|both|therefore|thus|equal to"
    "|[most ]likely|probably|maybe|perhaps|actually|indeed|clearly|definitely|still|only|a total of",
    "option": "[the ](option|choice|letter|number)[s]",
    "pronoun": "it( is| was|'s)",
    "commentary": "based|supported|found|given|stated|derived|correct|consistent|because|that|not",
    "refusal": "i (do not|don't|can[ ]not|can't|am not|am unable|am unsure)|none|neither|n/a|un(known|clear|sure)"
    "|undetermined|[it ](can[ ]not|can't|couldn't)|no (idea|solution|answer)|impossible|[somewhere ]between",
    # What stands before a cue or a value that is not asserted.
    "supposed": "(if|whether|suppose|supposing|assume|assuming|unless|(might|may|could|many|some|people|students) "
    "(think|say|guess|believe))[ that] _[ _]|wrong|incorrect|tempting|naive|common"
    "|(check[ing]|verify[ing]|explain[ing])[ of] (the|our|this|my)",
    "doubted": f"{_NOT} (think|believe|sure)[ that] _[ _]",
    "not": "[(definitely|certainly|clearly) ](not|isn't)[ a][ (logically|deductively)]",
    "rejected": f"({_NOT}|nor|neither|than|instead of|rule[s] out|eliminate[s]|unlike|except|step)"
    "[ (be|equal[ to]|have|option|choice)]",
    "excluded": "not|rather than|instead of",
    "denied": f"({_NOT}|neither|nor|than|false that)[ …]|({_NOT}|no|nothing|impossible|unable) _[ _] that …[ …]",
    "partly": "partially|partly|half|sometimes|(may|might|could) be",
    "bound": "at (least|most)|(:|is|be) [just ](up to|over|under|above|below|nearly|almost)|# to"
    "|(root|square|cube|reciprocal|multiple|factor|half|third|quarter) of|twice",
    "between": "between",
    "circumstance": "after|before|for|in|over|on|across|among|within|during|from|per|each|every|all|the|these|those"
    "|her|his|their|page|day|week|# _ to _",
    "result": "(is|are|be|equals|equal|'s)[ (actually|really|in fact)]|to (get|give|obtain|find|yield|leave)|=|:",
    # What follows a value.
    "praised": "(is|seems) [(the|clearly) ][only ](correct|right|best|[final ]answer)",
    "named": "[_ ]is (the|our) [final ]answer",
    "dismissed": "(is|are|does) not|isn't|doesn't|wrong|incorrect|false|tempting|fail[s]|cannot|can't|ruled out"
    "|eliminated",
    "rejection": "is (not|wrong|incorrect)|isn't",
    "closing": "is (the|my) [final ]answer",
    "more": "and|or|to|plus|minus|times|divided|multiplied|over|point",
    "part": "[-](half|halves|third[s]|quarter[s] of|fourth[s]|fifth[s]|and a half|squared|cubed|point _)"
    "|(hour[s]|minute[s]|feet|foot|dollar[s]|pound[s]|year[s])[ and] #[#] "
    "(minute[s]|second[s]|inch[es]|cent[s]|ounce[s]|month[s])",
    "open": "[_ ]at [the ](least|most)|or (more|less|fewer|higher|lower|greater)",
    "operator": "plus|minus|times|divided by|multiplied by|of",
    "equals": "[which ](is|equals|gives)",
    "verb": "is|are|was|were|ha(s|ve|d)|(make|need|cost|give|take|hold|use|earn|weigh|contain|leave)[s]",
    "temperature": "temperature[s]|kelvin|boil[s|ing]|melt[s|ing]|heat[ed]|cool[s|ed]",
    # What joins clauses and values.
    "and": "and",
    "or": "or",
    "doubt": _DOUBT,
    "offer": f"[(but|though|although|however|and/)[ ]](or[ else]|{_DOUBT}|{_COULD_BE})[ it('s| is)]",
    "also": "(is|seems) (also|equally) (possible|correct|plausible|likely)|otherwise"
    "|(could|might|may) also (work|be (correct|right|the answer))",
    "addition": "(could|might|may) (also|just as well|equally)|(equally|also) (possible|likely|plausible|valid)"
    f"|another possib(le|ility)|or ({_DOUBT})|are [both ]possible",
    "otherwise": f"or|otherwise|{_DOUBT}",
    "tentative": f"if|either|{_COULD_BE}|{_DOUBT}",
    "undecided": "(can[ ]not|can't|unable to|not sure|unsure) [(tell|decide|say) ](which|between)",
    "restated": "rather|about|around|approx[imately]|roughly|nearly|equivalent[ly]|simply|in other",
    "condition": "if|whether|suppose|assume|assuming|unless|in case",
    "because": "because|since|given",
    "reason": "because|since|given|when|if|as there|which is|counting|including|where",
    "explanation": "(explanation|reason[ing]|justification|rationale)[ ]:",
    "remark": "which|who|as|according to|based on",
    "so": "so|thus|therefore|hence|that makes|in total|altogether",
    # What takes an answer back.
    "correction": "wrong|incorrect|mistake|error|actually|wait|rather|on second|correction|corrected|recount",
    "wrong": f"[(but|however) ]{_IS_WRONG}",
    "retraction": f"(wait|no|actually|oops|sorry|hmm) {_IS_WRONG}|i (withdraw|retract|take (that|it) back|was wrong)"
    "|scratch that|i made a[n] (mistake|error)|wait no(,|.|!)|no wait"
    "|(wait|actually|oops|sorry|hmm)[.|!] i (forgot|missed|overlooked|mis(counted|read|calculated))",
    "wondered": f"hope|{_NOT} (think|believe)|doubt|unlikely|possible|should|where",
    "earlier": "earlier|before|at first|initially|previously",
    # Where a reply runs on, or breaks off.
    "question": "q|question|human|user|passage|input",
    "problem": "problem|context|example|exercise|sentence|text|premise|review",
    "preamble": "sure|ok[ay]|certainly|here|let('s| me| us)|i['ll]|we",
    "dangling": "_ (the|an|and|or|but|so|that|which|because|since|if|whether|than|we|equals|gives|says)",
    "stranded": "_ (of|to|by|for|with|from|is|are|be|can|will|must|get)",
    "onward": "next|now|then|so|therefore|thus|hence|first|finally|step|since|but|however|if|to|we|let|wait",
    "afterthought": "verify|check|confirm|hope|let me know",
    "unknown": "uncertain|undetermined|indeterminate|cannot be determined|neither true nor false",
}
