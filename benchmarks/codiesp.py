"""CoRelation on CodiEsp's English diagnoses: trained on train, scored on dev."""

import argparse
import json
import time
from pathlib import Path

from ml.commands.console import progress_printer
from ml.corelation.model import CodingModel
from ml.corelation.prediction import Predictor
from ml.corelation.settings import PRESETS
from ml.corelation.training import train
from ml.corpus.codes import read_codes
from ml.corpus.encounters import CodedText, coded_encounters
from ml.corpus.notes import read_notes
from ml.corpus.tables import accepted
from ml.evaluation import multilabel
from ml.terminology.concepts import Terminology
from ml.terminology.icd10cm import installed_concepts


def part(folder: Path, name: str) -> list[CodedText]:
    notes = accepted(read_notes(folder / f"{name}.en.jsonl.gz"))
    return coded_encounters(notes, accepted(read_codes(folder / "diagnoses.tsv")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds codiesp/")
    parser.add_argument("--model", type=Path, help="score this model folder, and train none")
    options = parser.parse_args()
    folder, report = options.data / "codiesp", {}
    if options.model:
        model = CodingModel.load(options.model)
    else:
        started = time.monotonic()
        model = train(
            part(folder, "train"), Terminology(installed_concepts()), PRESETS["small"], progress=progress_printer(30)
        )
        report["training_seconds"] = round(time.monotonic() - started)
    predictor, dev = Predictor(model), part(folder, "dev")
    scores = [predictor.probabilities(case.text, top=100) for case in dev]
    figures = multilabel.figures(scores, [case.codes for case in dev], model.threshold)
    print(json.dumps({"dev_cases": len(dev), **figures, **report}, indent=2))


if __name__ == "__main__":
    main()
