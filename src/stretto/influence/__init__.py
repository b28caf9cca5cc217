"""Fitting, summarising, checking and drawing influence between processes."""

from stretto.kinds import Kind

KINDS = [
    Kind(
        name="influence",
        title="Influence",
        function="influence_model",
        fit="stretto.influence.topics.fit:InfluenceFit",
        files=(
            *("edges.csv", "pulls.csv", "topic_words.csv", "topics.csv"),
            *("graph.png", "matrix.png", "pulls.png", "topic_words.png", "topics.png"),
        ),
        captions={
            "edges": "`score` is the BIC lost without the edge. `probability` is given only where "
            "chains over graphs agree. An edge shows that the source helps to predict the target, "
            "which a hidden common cause would do too."
        },
    )
]
