"""The non-visual material labels, and the 16-bit id that holds a base, a coating and flags."""

from collections.abc import Iterable

BASES = (
    "none",
    *("aluminum", "steel", "oxidized_steel", "iron", "oxidized_iron", "silver", "brass", "bronze"),
    *("oxidized_Bronze_Patina", "tin"),
    *("plastic", "fiberglass", "carbon_fiber", "vinyl", "plexiglass", "pvc", "nylon", "polyester"),
    *("clear_glass", "frosted_glass", "one_way_mirror", "mirror", "ceramic_glass"),
    *("asphalt", "concrete", "leaf_grass", "dead_leaf_grass", "rubber", "wood", "bark", "cardboard", "paper"),
    *("fabric", "skin", "fur_hair", "leather", "marble", "brick", "stone", "gravel", "dirt", "mud"),
    *("water", "salt_water", "snow", "ice"),
    "calibration_lambertian",
)
"""A base's index is its place here."""

BASE_ALIASES = {"calibration_lambertion": "calibration_lambertian", "oxidized_bronze_patina": "oxidized_Bronze_Patina"}
"""Other spellings that published assets use."""

COATINGS = ("none", "paint", "clearcoat", "paint_clearcoat")

FLAGS = {"none": 0, "emissive": 1, "retroreflective": 2, "single_sided": 4, "visually_transparent": 8}
"""Each flag's value within its own field."""

COATING_SHIFT = 8
FLAGS_SHIFT = 11
BASE_MASK = 0xFF
COATING_MASK = 0x7


def pack(base: str = "none", coating: str = "none", flags: Iterable[str] = ()) -> int:
    """The id of these labels. Raises ValueError or KeyError for a name outside the vocabulary."""
    flag_bits = sum({FLAGS[flag] for flag in flags})
    base_index = BASES.index(BASE_ALIASES.get(base, base))
    return base_index | COATINGS.index(coating) << COATING_SHIFT | flag_bits << FLAGS_SHIFT


def unpack(material_id: int) -> tuple[str, str, tuple[str, ...]]:
    """The base, coating and flags of an id that `pack` made."""
    flags = tuple(name for name, value in FLAGS.items() if material_id >> FLAGS_SHIFT & value)
    return BASES[material_id & BASE_MASK], COATINGS[material_id >> COATING_SHIFT & COATING_MASK], flags
