"""Full records, written out as MétaCan's pages and exports would have them."""

import csv
import io
import json

COMMON = ["id", "doi", "title", "year", "lang", "type", "venue", "topic", "field", "cited_by"]
COMMON += ["is_retracted", "has_abstract"]
NAMES = ["ca_institutions", "funders", "keywords"]
ROUTES = ["ca_aff", "ca_fund", "ca_venue", "about_ca"]
SCORES = ["score_opus", "score_gpt", "score_spread", "validation_status"]
SUMMARIES = ["model_version", "candidate_categories", "consensus_categories", "status"]
SUMMARIES += ["teacher_disagreement_score", "threshold_uncertainty_score"]


def _some(members, names):
    return members and {name: members[name] for name in names}


def list_row(work):
    return _some(work, COMMON) | {
        "routes": _some(work["routes"], ROUTES),
        "retraction": _some(work["retraction"], ["nature", "openalex_flagged"]),
    }


def cohort_row(work):
    scores = work["machine_scores"]
    return list_row(work) | {
        **_some(work, NAMES),
        "authors": [],
        "screen_n_in": work["screen"] and work["screen"]["n_in"],
        "score": scores and {name.removeprefix("score_"): scores[name] for name in SCORES},
        "prediction": work["prediction"],
        "labels": work["direct_labels"],
        "label_agreement": None,
    }


def _flat(work):
    routes = {f"route_{name}": work["routes"][name] for name in ROUTES}
    scores = _some(work["machine_scores"], SCORES) or dict.fromkeys(SCORES)
    return _some(work, COMMON) | routes | _some(work, NAMES) | scores


def export_row(work):
    prediction = work["prediction"] and {"id": work["id"], **work["prediction"]}
    return _flat(work) | {"prediction": prediction, "labels": work["direct_labels"], "label_agreement": None}


def csv_row(work):
    prediction, labels = work["prediction"], work["direct_labels"]
    row = _flat(work) | {
        "label_models": ";".join(label["model"] for label in labels),
        "label_agreement": None,
        "label_categories_union": ";".join(name for label in labels for name in label["categories"]),
        "labels_json": labels or None,
        **{f"prediction_{name}": (prediction or {}).get(name) for name in SUMMARIES},
        "prediction_json": prediction,
    }
    return {
        name: "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)
        for name, cell in row.items()
    }


def csv_row_as_json(work):
    """A CSV export's row after a data frame read it: typed cells, but the two JSON columns still text."""
    cells = csv_row(work)
    return _flat(work) | {name: cells[name] or None for name in ("labels_json", "prediction_json")}


def flattened(members, *, lists=False, within=""):
    """With dotted names, as a data frame has nested objects. With `lists`, their items are numbered too."""
    flat = {}
    for name, value in members.items():
        if lists and value and isinstance(value, list):
            value = dict(enumerate(value))
        if value and isinstance(value, dict):
            flat |= flattened(value, lists=lists, within=f"{within}{name}.")
        else:
            flat[f"{within}{name}"] = value
    return flat


def page(rows, *, meta_last=False, indent=None, **meta):
    members = [("meta", {"page": 1, **meta}), ("results", list(rows))]
    return json.dumps(dict(members[::-1] if meta_last else members), indent=indent, ensure_ascii=False)


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(
        [rows[0], *(row.values() for row in rows)]
    )
    return out.getvalue()
