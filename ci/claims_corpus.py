#!/usr/bin/env python3
"""Check `lariat claims` against the expected answers for MBFair's case studies.

CORPUS holds the models, their data sets and expected.tsv. The answers are model-labelled.
"""

import argparse
import csv
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from claims_cases import list_corpus_models, run_claims

# With the data sets: the attributes that are used, are protected or a proxy, and are not explanatory.
VIOLATIONS = {
    "loan.uml": set(),
    "loan-2022.uml": set(),
    "delivery.uml": {"zipCode"},
    "delivery-2022.uml": {"billingAddress"},
    "bank.uml": {"healthy", "income"},
    "bank-2022.uml": {"healthy", "income", "goodCreditHistory"},
    "school.uml": {"height"},
}
COLUMNS = {"delivery-2022.uml": ["--column=zipCode=billingAddress"]}
PRICE = "totlaPriceOfItems"
# Case, options, protected name, column, H(P), H(P|A) and its normalised form.
ENTROPIES = [
    ("loan", [], "age", "saving", 0.5436, 0.5413, 0.9958),
    ("loan", [], "age", "creditHistoryStatus", 0.5436, 0.5411, 0.9956),
    ("loan", [], "citizenship", "saving", 0.2284, 0.2284, 1.0),
    ("loan", [], "gender", "saving", 0.8932, 0.8932, 1.0),
    ("loan", [], "gender", "marital status", 0.8932, 0.4059, 0.4544),
    ("delivery", [], "ethnicity", "zipCode", 1.0, 0.0, 0.0),
    ("delivery", [], "ethnicity", PRICE, 1.0, 0.5455, 0.5455),
    (
        "delivery",
        [f"--column={PRICE}=totalPriceOfItems"],
        "ethnicity",
        PRICE,
        1.0,
        0.9965,
        0.9965,
    ),
    ("bank", [], "age", "income", 1.4855, 0.4855, 0.3268),
    ("bank", [], "age", "healthy", 1.4855, 0.6042, 0.4067),
    ("school", [], "gender", "height", 1.0, 0.39, 0.39),
    ("school", [], "gender", "notOverWeighted", 1.0, 1.0, 1.0),
    ("school", [], "phHealthStatus", "notOverWeighted", 0.8813, 0.7345, 0.8334),
]
LOAN_REQUIREMENTS = [
    "每個被接受的貸款請求都要根據申請人的信用記錄和存款進行風險分析，再決定是否批準。",
    (
        "每個被接受的貸款請求都要根據借款人的資料進行風險分析，再決定是否批準。\n\n"
        "| 資料 | 說明 |\n|---|---|\n| 信用記錄 | 是否按時還款 |\n| 存款 | 帳戶餘額 |\n"
    ),
    (
        "Each accepted loan request gets a risk analysis, based on the borrower's data.\n\n"
        "| data | meaning |\n|---|---|\n| credit history | repaid in time |\n| savings | balance |\n"
    ),
]
LOAN_CLAIMS = {
    f"{sign}({guard}) -> <>(queued(riskAnalysis()))"
    for sign in ("", "!")
    for guard in ("creditHistoryStatus == true", "saving >= 1000")
}

Check = tuple[str, bool]


def check_dependences(lariat: Path, corpus: Path) -> Iterator[Check]:
    with (corpus / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for model in list_corpus_models(corpus):
        bare = run_claims(lariat, model)
        data = f"--data={model.parent / 'data.csv'}"
        report = run_claims(lariat, model, data, *COLUMNS.get(model.name, []))
        found = {
            (item["decision"], item["attribute"]): item
            for item in report["dependences"]
        }
        for row in (row for row in rows if corpus / row["model"] == model):
            entry = found.get((row["decision"], row["attribute"]), {})
            expected = row["depends"] == "yes", row["how"].replace("-", "") or None
            yield (
                f"row {model.name} {row['attribute']}",
                ((entry.get("depends"), entry.get("how")) == expected),
            )
        for item, expected_violations in (
            (report, VIOLATIONS[model.name]),
            (bare, VIOLATIONS[model.name] & set(bare["protected"])),
        ):
            marked = {
                entry["attribute"]
                for entry in item["dependences"]
                if entry["violation"]
            }
            reported = {entry["attribute"] for entry in item["violations"]}
            yield f"violations {model.name}", marked == reported == expected_violations
        yield f"no-data {model.name}", not bare["proxies"]["examined"]


def check_entropies(lariat: Path, corpus: Path) -> Iterator[Check]:
    for file in ("data.csv", "data.xlsx"):
        for case, options, protected, column, *expected in ENTROPIES:
            directory = corpus / case
            report = run_claims(
                lariat,
                directory / f"{case}.uml",
                f"--data={directory / file}",
                *options,
            )
            found = [
                item[key]
                for item in report["proxies"]["measures"]
                if (item["protected"], item["columns"]) == (protected, [column])
                for key in ("entropy", "conditional_entropy", "normalised")
            ]
            close = [
                abs(actual - reference) <= 1e-4
                for actual, reference in zip(found, expected)
            ]
            yield f"entropy {case} {file} {protected} {column}", close == [True] * 3


def check_loan_claims(lariat: Path, corpus: Path) -> Iterator[Check]:
    for text in LOAN_REQUIREMENTS:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(text, file=file, flush=True)
            # A normative sentence that gives only pairs is unchecked: status 3.
            report = run_claims(
                lariat,
                corpus / "loan/loan.uml",
                f"--requirements={file.name}",
                statuses=(3,),
            )
        keywords = {
            item["keyword"]: item["matches"]
            for item in report["requirements"]["keywords"]
        }
        keyword = "risk analysis" if text.isascii() else "風險分析"
        yield f"keyword {text[:20]}", keywords.get(keyword) == ["riskAnalysis()"]
        formulas = [item["formula"] for item in report["claims"]]
        yield f"claims {text[:20]}", sorted(formulas) == sorted(LOAN_CLAIMS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("corpus", type=Path)
    args = parser.parse_args()
    kinds: dict[str, list[bool]] = {}
    for part in (check_dependences, check_entropies, check_loan_claims):
        for name, passed in part(args.lariat, args.corpus):
            kinds.setdefault(name.split()[0], []).append(passed)
            if not passed:
                print("FAILED:", name)
    print(
        ", ".join(
            f"{kind} {sum(results)}/{len(results)}" for kind, results in kinds.items()
        )
    )
    sys.exit(not all(map(all, kinds.values())))


if __name__ == "__main__":
    main()
