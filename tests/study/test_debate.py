import pytest

from cellwright.study.debate import CRITIC, Review, Round, coordination_scores
from cellwright.study.markdown import escaped


def reviews(critic, peers):
    """`peers[expert]` are the ratings that the expert's proposal gets from the others."""
    given = [(CRITIC, expert, rating) for expert, rating in critic.items()]
    given += [(f"peer {i}", expert, rating) for expert, ratings in peers.items() for i, rating in enumerate(ratings)]
    return [Review(reviewer=reviewer, expert=expert, rating=rating, comment="") for reviewer, expert, rating in given]


def test_scores_match_a_worked_example():
    given = reviews({"a": 0.9, "b": 0.4}, {"a": [0.8, 0.7, 0.6], "b": [1.0, 0.2, 0.3]})
    first = coordination_scores({}, given)
    assert first == pytest.approx({"a": 0.15 + 0.36 + 0.21, "b": 0.15 + 0.16 + 0.15})
    assert coordination_scores(first, given) == pytest.approx({"a": 0.216 + 0.57, "b": 0.138 + 0.31})
    assert coordination_scores({}, reviews({"a": 0.9}, {})) == pytest.approx({"a": 0.15 + 0.63})


@pytest.mark.parametrize(
    ("scores", "converged"),
    [
        ([0.8, 0.81, 0.82, 0.829], True),
        ([0.95, 0.95, 0.95, 0.85], False),  # all are good, but one disagrees
        ([0.8, 0.8, 0.8, 0.83], False),
        ([0.79, 0.79, 0.8, 0.8], False),
    ],
)
def test_convergence_needs_both_conditions(scores, converged):
    assert (
        Round(number=1, proposals=[], reviews=[], scores=dict(zip("abcd", scores, strict=True))).converged is converged
    )


@pytest.mark.parametrize("text", ["![x](http://a.example/b)", "<img src=x> **a** _b_ `c`", "# d | e", "one_hot A+B"])
def test_text_stays_text_in_markdown(text):
    from html import escape

    from markdown_it import MarkdownIt

    assert MarkdownIt().render(escaped(text)) == f"<p>{escape(text, quote=False)}</p>\n"
