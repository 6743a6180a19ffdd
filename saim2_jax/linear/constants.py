"""Every tuned constant of self-training.

A constant stays only if, on domains that were left out when it was chosen, it gains half a point
of macro-F1 or a point of a share's error. Each has the row of its own name in `benchmarks.ablation`
and in docs/measurements.md.
"""

# On an encoder's vectors. It is strong, because little but the gap between the classes' means
# carries over from the seed examples to a new domain.
VECTOR_PENALTY = 20.0
# Its floor, for classes such as topics that are learnt from the target's own domain.
LEAST_VECTOR_PENALTY = 0.5
# On tf-idf, where many rare terms each tell a little.
TERM_PENALTY = 2.0
# Of the words' logits, beside an encoder's. They learn from its pseudo-labels, so they know less.
WORDS_WEIGHT = 0.7
# tf-idf alone learns the target's own words in several rounds. Beside an encoder, one is enough.
TERM_ROUNDS = 3
# The standard deviation that logits are scaled to before they become pseudo-labels. Soft ones
# would fade from round to round.
PSEUDO_LABEL_SPREAD = 2.5
# The share of neutral texts that is assumed without labels. Mild texts look neutral to any model,
# so its own count is no guide.
MIDDLE_SHARE = 0.18
# How far the threshold follows the count of predictions. All the way, as by Bayes' rule, loses a
# rare class.
PRIOR_WEIGHT = 0.5
# What a term's polarity is raised by, so that one which seems neutral can still get a weight.
POLARITY_FLOOR = 0.3
# A labelled target row counts as so many rows of the source.
LABEL_WEIGHT = 3.0
# The target's labels choose one of these as a factor for all other labels' weights.
SOURCE_FACTORS = 1.0, 0.1, 0.01
# A source's effective sample size is at most this, over its squared distance. With two classes, the
# English presets learn nearly all that carries over from the seed examples already.
SOURCE_ROWS, SOURCE_ROWS_IN_ENGLISH = 300.0, 3.0
# A model that is adapted counts as a source of so many rows. A small file then moves it little.
# `benchmarks.adapting in_a_row` measures this one.
MODEL_ROWS = 4000

# For the shares of tf-idf, which `term_shares.py` explains.
SURER = 8.0  # A source serves alone if it is so many times as sure as the seed examples.
OFFSET_PENALTY = 0.03  # The share that is given up to move the threshold by one logit less.
PSEUDO_COUNT = 0.3  # Rows of each class. They pull the estimate of a weak head to even shares.
PIVOT_RATIO = 4.0  # A pivot is at most so many times as frequent in one domain as in the other.

# For non-answers, which `phrases.py` explains. `benchmarks.texts non_answers` measures these.
PHRASE_GAMMA = 2.0  # With a wider kernel, more real reviews are lost.
PHRASE_PENALTY = 0.05
MOST_FACTS = 0.7  # Of a file that holds opinions. Real ones have under a third.

# For named themes, which `mentions.py` explains. `benchmarks.aspects` measures these.
SEED_COSINE = 0.55  # A clause that is so near to a seed gets its theme as a pseudo-label.
# A clause that is only this near may be on the theme, so it is no example against it.
DOUBT_COSINE = 0.3
TRANSLATION_COSINE = 0.8  # A word that is so near to a seed may be its translation.
MENTION_LOGIT = 1.0  # Above this, a clause speaks of a theme without any of its words.

# How far the threshold between two classes moves from one domain to another, in logits, nine times
# in ten. `benchmarks.ablation margins` measures these.
THRESHOLD_MARGINS = {"english": 1.5, "other encoders": 1.1, "terms": 0.8}
MIDDLE_MARGIN = 4 / 3  # With more than two classes, the margin is so many times as large.
TERM_SHARE_RANGE = 0.3  # The width of a 90% interval for an estimate of the shares from tf-idf.
