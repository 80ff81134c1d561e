import json
from dataclasses import replace

import pytest
import torch

from ml import artifacts
from ml.corelation import explanation, network
from ml.corelation.graph import RelationGraph
from ml.corelation.labels import build_labels, edge_types
from ml.corelation.model import CodingModel
from ml.corelation.prediction import Predictor
from ml.corelation.settings import Settings
from ml.corelation.training import train
from ml.corpus.encounters import CodedText
from ml.errors import InputError
from ml.suggestion.suggester import Suggester
from ml.terminology.codes import Code
from ml.terminology.concepts import Concept, Terminology

TITLES = {
    "I50.2": "Systolic heart failure",
    "I10": "Hypertension",
    "E10.9": "Type 1 diabetes",
    "E11.9": "Type 2 diabetes",
}
TERMINOLOGY = Terminology(
    [
        Concept("ICD10CM", "Endocrine", "Endocrine diseases"),
        Concept("ICD10CM", "E10", "Type 1 diabetes", "Endocrine", "E10"),
        Concept("ICD10CM", "E11", "Type 2 diabetes", "Endocrine", "E11"),
        Concept("ICD10CM", "I50", "Heart failure", "", "I50"),
        *(Concept("ICD10CM", c, title, c[:3] if "." in c else "", c[:3]) for c, title in TITLES.items()),
        Concept("ICD10CM", "J45", "Asthma", "", "J45", ("Reactive airway disease",)),
    ]
)
PHRASES = {**TITLES, "J45": "Reactive airway disease", "LOCAL1": "Needs an interpreter"}
SETTINGS = Settings(width=32, min_steps=150, graph_codes=4, batch_size=4)


def suggest(model, text, top):
    return Suggester(TERMINOLOGY, None, corelation=model).suggest_by_corelation(text, top)


def examples():
    pairs = [(a, b) for a in PHRASES for b in PHRASES if a != b]
    return [
        CodedText(
            f"p{i}",
            f"Seen today. {PHRASES[a]}. Walks daily. {PHRASES[b]}.",
            frozenset(Code("ICD10CM", c) for c in (a, b)),
        )
        for i, (a, b) in enumerate(pairs * 2)
    ]


@pytest.fixture(scope="module")
def model():
    return train(examples(), TERMINOLOGY, SETTINGS)


@pytest.mark.parametrize("code", ["I50.2", "I10", "J45"])
def test_it_learns_a_code_and_points_to_its_words(model, code):
    text = f"😀 Seen today.\r\n{PHRASES[code]}. Walks daily."
    best = suggest(model, text, 1)[0]
    assert (best.code, best.suggested) == (code, True)
    assert text[slice(*best.evidence[0])] in PHRASES[code]
    assert len(best.relation.related) == 3 and 0 < sum(major.weight for major in best.relation.related) <= 1
    assert 0 < best.relation.gate < 1


def test_it_learns_a_code_that_has_no_description(model):
    assert suggest(model, "Seen today. Needs an interpreter. Walks daily.", 1)[0].code == "LOCAL1"


def test_a_long_note_is_read_to_its_end(model):
    text = "Walks daily. " * 15_400 + "Hypertension."
    [found] = [s for s in suggest(model, text, 6) if s.code == "I10"]
    assert len(text) > 200_000 and text[slice(*found.evidence[0])] == "Hypertension"


def test_a_note_with_no_words_has_no_evidence(model):
    assert suggest(model, "???", 1)[0].evidence == []


def test_a_code_outside_the_top_k_keeps_its_direct_probability(model):
    outside = [s for s in suggest(model, "Hypertension.", 6) if not s.relation.related]
    assert len(outside) == 2 and all(
        s.relation.gate == 0 and s.probability == s.relation.direct_probability for s in outside
    )


def test_attention_in_chunks_changes_nothing(model, monkeypatch):
    whole = Predictor(model).read("Type 2 diabetes. Asthma.").probabilities()
    monkeypatch.setattr(network, "_MAX_ATTENTION_CELLS", 8)
    assert Predictor(model).read("Type 2 diabetes. Asthma.").probabilities() == pytest.approx(whole, abs=1e-5)


@torch.no_grad()
def test_the_words_contributions_add_up_to_the_direct_score(model):
    net = model.network.eval()
    note = net.encode_note(model.vocabulary.encode("Seen today. Reactive airway disease."))
    code = model.encode_labels([[label.code for label in model.labels].index("J45")])
    total = explanation.contributions(net, note, code).sum()
    assert float((total * net.scale + net.bias).sigmoid()) == pytest.approx(float(net.direct(note, code)), abs=1e-5)


def test_the_graph_matches_one_that_holds_a_vector_for_each_edge():
    torch.manual_seed(0)
    graph, codes, majors, types = (
        RelationGraph(8, 2, 11),
        torch.randn(3, 8),
        torch.randn(5, 8),
        torch.randint(1, 11, (3, 5)),
    )
    output, attention = graph(codes, majors, types)
    for k, code in enumerate(codes):
        nodes, edges = torch.cat([code[None], majors]), graph.edges_THE[[0, *types[k].tolist()]]
        keys, values = (layer(nodes).view(6, 2, 4) + edges for layer in (graph.key, graph.value))
        weights = ((graph.query(code).view(2, 4) * keys).sum(-1) / 2).softmax(0)
        torch.testing.assert_close(output[k], graph.skip(code) + (weights[..., None] * values).sum(0).flatten())
        torch.testing.assert_close(attention[k], weights[1:].mean(1))


def test_an_edges_type_is_the_distance_in_the_tree():
    codes = [Code("ICD10CM", "E10.9"), Code("ICD10CM", "E11.9"), Code("ICD10CM", "I50.2"), Code("MESH", "D1")]
    labels, majors = build_labels(codes, TERMINOLOGY, 4)
    assert [major.code for major in majors] == ["E10", "E11", "I50", "D1"]
    assert edge_types(labels, majors)[0].tolist() == [1, 3, 4, 10]


def test_training_is_seeded_and_stops_when_time_is_up():
    brief = replace(SETTINGS, epochs=1, min_steps=0)
    first, second = (Predictor(train(examples(), TERMINOLOGY, brief)).read("Asthma").probabilities() for _ in range(2))
    assert first == pytest.approx(second, abs=1e-6)
    assert train(examples(), TERMINOLOGY, replace(SETTINGS, epochs=1000), minutes=1e-9).figures["epochs"] == 1


def test_too_few_patients_is_explained():
    with pytest.raises(InputError, match="at least 10 patients"):
        train(examples()[:9], TERMINOLOGY, SETTINGS)


def test_a_saved_model_gives_the_same_suggestions(model, tmp_path):
    model.save(tmp_path)
    assert suggest(CodingModel.load(tmp_path), "Asthma.", 6) == suggest(model, "Asthma.", 6)


def test_a_damaged_newer_or_wrong_model_is_refused(model, tmp_path):
    model.save(tmp_path)
    with pytest.raises(InputError, match="a screening model is needed"):
        artifacts.load(tmp_path, "screening")
    (tmp_path / artifacts.WEIGHTS).write_bytes(b"damaged")
    with pytest.raises(InputError, match="damaged"):
        CodingModel.load(tmp_path)
    (tmp_path / artifacts.DESCRIPTION).write_text(json.dumps({"format_version": 99, "kind": "coding"}))
    with pytest.raises(InputError, match="newer"):
        CodingModel.load(tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_model_trained_on_a_gpu_scores_the_same_on_the_cpu(model, tmp_path, monkeypatch):
    assert model.figures["device"] == "cuda"
    model.save(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = Predictor(CodingModel.load(tmp_path)).read("Asthma.").probabilities()
    assert on_cpu == pytest.approx(Predictor(model).read("Asthma.").probabilities(), abs=1e-2)
