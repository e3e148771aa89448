import json
from collections import Counter

import pytest
from support.build import small_study

from cellwright.agents import duplicates, ideation, lists
from cellwright.agents.frames import LEVELS, frames
from cellwright.agents.team import Team
from cellwright.study.attempts import Repairable
from cellwright.study.errors import InputError
from cellwright.study.records import Idea
from cellwright.study.workspace import Study
from cellwright.wsi import specs
from cellwright.wsi.features import SHAPES
from cellwright.wsi.vocabulary import Vocabulary
from cellwright.wsi.wording import Reader

VOCABULARY = Vocabulary(
    classes=["Tumor", "Lymphocyte", "Macrophage", "Plasma"], compartments=["Tumor", "Stroma"], features=[*SHAPES]
)


def team(folder, generation="", provider=None):
    top = f'model = "openai/m"\nbase_url = "{provider.url}"' if provider else ""
    return Team(Study.open(small_study(folder, top=top, rest=f"[generation]\n{generation}", patients=2)))


@pytest.mark.parametrize(
    "text",
    [
        "1. Cells within 30. Or 2.5 µm. 2. CD8 share.",
        "My ideas:\n1) Cells within 30.\n   Or 2.5 µm.\n\n5) CD8 share.\n",
        "# Ideas\n- Cells within 30. Or 2.5 µm.\n- CD8 share.",
        "Cells within 30. Or 2.5 µm.\n\nCD8 share.\n",
        "Cells\nwithin 30. Or 2.5 µm.\n\nCD8 share.\n",
    ],
)
def test_a_list_is_split_word_for_word(text):
    assert [idea.wording for idea in lists.read_ideas(text)] == ["Cells within 30. Or 2.5 µm.", "CD8 share."]


@pytest.mark.parametrize(("text", "message"), [(" \n", "has 0"), ('[{"cycle": 1}]', "idea_title: Field required")])
def test_a_list_with_no_idea_is_an_error(text, message):
    with pytest.raises(InputError, match=message):
        lists.read_ideas(text)


@pytest.mark.parametrize("heading", ["In the stroma:", "## In the stroma", "Ideas to test in the stroma:"])
def test_a_heading_that_qualifies_the_list_is_not_dropped(heading):
    with pytest.raises(InputError, match="n the stroma"):
        lists.read_ideas(f"{heading}\n- TIL density\n- macrophage density")


def test_no_line_is_lost_or_parted_from_its_idea():
    ideas = lists.read_ideas("# lymphocytes per mm2\nmacrophage density\nin the stroma")
    assert [idea.wording for idea in ideas] == ["# lymphocytes per mm2", "macrophage density in the stroma"]


def test_a_files_title_is_part_of_the_idea_and_its_spec_does_not_outlive_its_wording(tmp_path):
    spec = specs.parse({"kind": "density", "cells": ["Plasma"]})
    records = [
        {
            "idea_title": "Stromal plasma cells",
            "analytical_methodological_implementation": text,
            "spec": spec.model_dump(),
        }
        for text in (spec.definition, "Their fraction.")
    ]
    kept, edited = lists.read_ideas(json.dumps(records))
    assert kept.spec and not edited.spec
    assert lists.format_idea(team(tmp_path), edited, []).wording == "Stromal plasma cells. Their fraction."


def test_rules_cut_loose_text_only_into_whole_measures(tmp_path):
    def pieces(text):
        return len(lists.separate(team(tmp_path), Reader(VOCABULARY), lists.as_written(1, text), []))

    assert pieces("I'd like to look at TIL density, and also the plasma cell fraction. Macrophages per mm2?") == 3
    assert pieces("TIL density. Only in the stroma.") == 1


def test_a_model_that_cuts_loose_text_must_keep_every_word(tmp_path, provider):
    notes, pieces = (
        "Hello. TIL density. Only in the stroma.",
        [("Hello.", False), ("TIL density. Only in the stroma.", True)],
    )
    provider.script = lambda _: {"pieces": [{"text": text, "is_idea": is_idea} for text, is_idea in pieces]}
    arguments = team(tmp_path, provider=provider), Reader(VOCABULARY)
    assert [idea.wording for idea in lists.separate(*arguments, lists.as_written(1, notes), [])] == [pieces[1][0]]
    with pytest.raises(Repairable, match="word for word"):
        lists.separate(*arguments, lists.as_written(1, f"{notes} Not near vessels."), [])


def test_sparks_idea_files_load_with_every_field():
    record = {
        "idea_number": 7,
        "idea_title": "Plasma share",
        "cell_type_code": "P",
        "estimated_complexity": 2,
        "mine": [1],
    }
    record |= {"analytical_methodological_implementation": "Divide.", "idea_uid": "abc", "similarity_scores": [4, 2]}
    (idea,) = lists.read_ideas(f"Let me think [hard].\n</think>\n```json\n{json.dumps([record])}```")
    assert idea.model_dump().items() >= (record | {"idea_number": 1}).items()


def test_frames_are_varied_and_later_cycles_go_on_from_earlier_ones(tmp_path):
    first = frames(VOCABULARY, ideation.batches(team(tmp_path), []), [], None)
    assert ideation.batches(team(tmp_path), first) == []
    second = frames(VOCABULARY, ideation.batches(team(tmp_path, "cycles = 2"), first), first, None)
    assert len({tuple(idea.frame) for idea in first + second}) == 80 == second[-1].idea_number
    assert len({idea.parameter_type for idea in first}) == 28
    assert Counter((idea.idea_quality, idea.cycle) for idea in second) == {(level, 2): 10 for level in LEVELS}


@pytest.mark.parametrize("cell_types", [1, 2])
def test_frames_have_the_required_number_of_cell_types(tmp_path, cell_types):
    framed = frames(VOCABULARY, ideation.batches(team(tmp_path), []), [], cell_types)
    paired = {
        "other" in specs.KINDS[idea.parameter_type].model_fields and idea.parameter_type != "fraction"
        for idea in framed
    }
    assert paired == {cell_types == 2} and all(idea.frame[1] for idea in framed)


@pytest.mark.real_model
def test_an_idea_is_judged_in_one_call_against_the_nearest_few_or_all(tmp_path, provider):
    texts = [
        f"Nuclear {word} of fibroblasts" for word in ("area", "perimeter", "solidity", "shape", "texture", "stain")
    ]
    texts = [
        "Distance from tumour cells to the nearest lymphocyte",
        *texts,
        "How far cancer cells lie from lymphocytes",
    ]
    ideas = [Idea(idea_number=n, idea_title=text, source="agent") for n, text in enumerate(texts, 1)]
    provider.script = lambda _: {"similarity_scores": [8, 1]}
    for threshold, status in ((8, "open"), (7, "duplicate")):
        agents = team(tmp_path, f"compare_with = 2\nduplicate_threshold = {threshold}", provider)
        judged = duplicates.judge(agents, duplicates.rivals(agents, ideas), ideas[-1], [])
        assert (judged.status, judged.most_similar_idea, len(provider.seen)) == (status, 1, 1)
    assert duplicates.rivals(team(tmp_path, 'compare_with = "all"', provider), ideas)[8] == ideas[:7]
