"""The colours, which suit colour-blind readers, and the words that all figures share."""

INK, BLUE, ORANGE = "#222222", "#0072b2", "#d55e00"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

# The environment variable that names a folder for every figure that a notebook shows.
FIGURE_FOLDER_VARIABLE = "WORKBENCH_FIGURE_FOLDER"

_HISTORY_LABELS = {
    "top_k_mass": "Mass of the top k weights",
    "l1_movement": "L1 movement of the weights",
    "ess": "Effective sample size",
    "efficiency": "Effective share of the draws",
}


def history_label(quantity: str) -> str:
    return _HISTORY_LABELS.get(quantity, quantity.replace("_", " ").capitalize())
