import tomllib
from pathlib import Path

import pytest

from claimcube import Skip
from substrates import text
from substrates.experiments import transformer_other_text, transformer_scaling
from substrates.experiments.growth import MODELS, common, scaling, trained

CLAIMS = tomllib.loads((Path(__file__).parents[2] / "claims" / "growth.toml").read_text())
PARAMS = CLAIMS["experiment"]["scaling"]["params"]
TINY = PARAMS | {"held_out": 500, "probe": 200, "chunk": 300, "cap": 14}
SETTINGS = {name: value for name, value in TINY.items() if name != "held_out"}


def test_each_model_is_what_its_name_says(corpus):
    runs = {model: scaling(corpus=corpus, model=model, scale=20_000, **TINY) for model in MODELS}
    assert len({run["bpc"] for run in runs.values()}) == len(MODELS)
    assert all(1 < run["bpc"] < 4.75 and run["contexts"] > 0 for run in runs.values())
    banks = ["fixed", "growable", "no-prune", "pregrown"]
    assert [runs[model]["columns"] for model in banks] == [12, 14, 14, 14]
    assert [runs[model]["prunes"] > 0 for model in banks] == [False, True, False, False]
    assert runs["fixed"]["longest_span"] == 5 < runs["growable"]["longest_span"]


def test_the_pregrown_bank_has_the_final_columns_from_the_first_character(corpus):
    train = text.read(corpus, 14_000)
    grown, pregrown = (trained(model, train, **SETTINGS) for model in ("growable", "pregrown"))
    assert pregrown.views == grown.views
    assert {column.table.items()[2].sum() for column in pregrown.columns} == {len(train)}
    assert grown.columns[-1].table.items()[2].sum() < len(train)


def test_a_bank_that_never_grows_is_the_fixed_bank(corpus):
    fixed, growable = (
        scaling(corpus=corpus, model=model, scale=1500, **TINY) for model in ("fixed", "growable")
    )
    assert growable == fixed


def test_common_blocks_run_from_the_first_block_to_the_end(corpus):
    cell = {"corpus": corpus, "model": "ngram", "scale": 20_000, **TINY}
    bits = common(**cell, blocks=3, first_block=14_000)["bpc"]
    model = trained("ngram", text.read(corpus, 14_000), **SETTINGS)
    blocks = [text.read(corpus, 500, start) for start in (14_000, 156_750, 299_500)]
    assert bits.dims == ("block",)
    assert bits.values.tolist() == [text.bits_per_character(model.predict, b) for b in blocks]
    assert bits[0] == scaling(**cell)["bpc"]
    with pytest.raises(ValueError, match="trains past"):
        common(**cell, blocks=3, first_block=13_999)
    with pytest.raises(Skip, match="300,001"):
        common(**cell, blocks=3, first_block=298_501)


def test_the_transformer_on_other_text_differs_only_in_the_text_that_it_is_scored_on(corpus):
    cell = {"corpus": corpus, "scale": 20_000, "seed": 2}
    cell |= CLAIMS["experiment"]["transformer"]["params"] | {"held_out": 500}

    def scored_from(start):
        return transformer_other_text.scaling(**cell, first_slice=start - 2000, slice_length=1000)

    usual, later = transformer_scaling.scaling(**cell), scored_from(50_000)
    assert scored_from(14_000) == usual
    assert later["steps"] == usual["steps"] and later["bpc"] != usual["bpc"]
    with pytest.raises(ValueError, match="trains past"):
        scored_from(13_999)


def test_short_text_skips_and_an_unknown_model_is_named(corpus):
    with pytest.raises(Skip):
        scaling(corpus=corpus, model="fixed", scale=1_000_000, **TINY)
    with pytest.raises(Skip, match="probe"):
        scaling(corpus=corpus, model="growable", scale=200, **TINY)
    with pytest.raises(ValueError, match="'grow'"):
        scaling(corpus=corpus, model="grow", scale=2000, **TINY)


# KenLM is an independent implementation; its figures are for order 7 on the same slices.
@pytest.mark.parametrize(
    ("scale", "published", "kenlm"),
    [(200_000, 2.222, 2.011), (1_000_000, 1.991, 1.862), (10_000_000, 1.829, 1.769)],
)
def test_the_baselines_on_text8(text8, scale, published, kenlm):
    cell = {"corpus": text8, "scale": scale, **PARAMS}
    assert scaling(model="ngram", **cell)["bpc"] == pytest.approx(published, abs=0.0005)
    assert scaling(model="kneser-ney", **cell)["bpc"] == pytest.approx(kenlm, abs=0.003)
