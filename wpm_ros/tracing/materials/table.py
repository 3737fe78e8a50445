"""The material table: its form, and how a user's file and a prim's attributes lie over the shipped one."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.resources import resource_path
from wpm_ros.core.yaml_text import read_yaml

Band = Literal["optical", "radio", "acoustic"]
Share = Annotated[float, Field(ge=0, le=1)]
LobeDeg = Annotated[float, Field(ge=0.1, le=60)]
Spectrum = Annotated[
    dict[Annotated[float, Field(gt=0)], Share],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, dict) else {1.0: value}),
]
"""A spectrum gives a share for each wavelength in nanometres. A plain number is a spectrum of one point."""


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Properties(_Strict):
    """These are the properties that a material has in every band."""

    lobe_deg: LobeDeg = 1.5
    retro: Share = 0.0
    retro_lobe_deg: LobeDeg = 3.0
    source: str = ""


class Optical(Properties):
    """These are a material's properties for light."""

    refractive_index: float = Field(default=1.0, ge=1, le=10)
    specular: Spectrum = {1.0: 0.0}
    diffuse: Spectrum = {1.0: 0.0}
    transmission: Spectrum = {1.0: 0.0}
    clean_diffuse: Spectrum | None = None
    flatness: Share = 0.0


class Radio(Properties):
    """These are a material's properties for radio waves."""

    permittivity: float = Field(default=1.0, ge=1, le=1e6)
    conductivity_s_m: float = Field(default=0.0, ge=0, le=1e9)
    conductivity_exponent: float = Field(default=0.0, ge=0, le=3)
    roughness_mm: float = Field(default=0.0, ge=0, le=1e3)
    thickness_mm: float | None = Field(default=None, gt=0, le=1e6)
    diffuse: Share = 0.0


class Acoustic(Properties):
    """These are a material's properties for sound."""

    lobe_deg: LobeDeg = 10.0
    impedance_rayl: float = Field(default=8e6, gt=0, le=1e12)
    absorption: Share = 0.0
    scattering: Share = 0.005
    roughness_mm: float = Field(default=0.0, ge=0, le=1e3)


class Row(_Strict):
    """A row holds the properties of one base, coating, flag or prim, in each band."""

    optical: Optical = Optical()
    radio: Radio = Radio()
    acoustic: Acoustic = Acoustic()

    def stated(self, band: Band) -> dict[str, Any]:
        """Returns the band's properties that were written down, without the defaults."""
        properties: Properties = getattr(self, band)
        return properties.model_dump(exclude_unset=True)


class Table(_Strict):
    """A table is the content of one material file."""

    bases: dict[str, Row] = {}
    coatings: dict[str, Row] = {}
    flags: dict[str, Row] = {}


def load_tables(table_path: str) -> tuple[Table, ...]:
    """Returns the shipped table, and then the user's if there is one. The later one wins."""
    if not table_path:
        return (_shipped(),)
    table = _read(Path(table_path).expanduser())
    for section, rows in table:
        known = getattr(_shipped(), section)
        for name in rows.keys() - known.keys():
            raise ConfigError(f"material_table: {table_path}: {section}.{name} is not one of {', '.join(known)}")
    return _shipped(), table


def prim_row(path: str, settings: Mapping[str, Any]) -> Row:
    """Returns a Material prim's `wpm:<band>:<property>` attributes as a row, ignoring its other settings."""
    nested: dict[str, dict[str, Any]] = {}
    for name, value in settings.items():
        band, _, leaf = name.partition(":")
        if band in Row.model_fields:
            nested.setdefault(band, {})[leaf] = value
    try:
        return Row.model_validate(nested)
    except ValidationError as error:
        raise ConfigError(f"{path}: {_explain(error, 'wpm:', ':')}") from None


@cache
def _shipped() -> Table:
    return _read(resource_path("materials.yaml"))


def _read(path: Path) -> Table:
    try:
        return Table.model_validate(read_yaml(path) or {})
    except ValidationError as error:
        raise ConfigError(f"material_table: {path}: {_explain(error, '', '.')}") from None
    except ConfigError as error:
        raise ConfigError(f"material_table: {error}") from None


def _explain(error: ValidationError, prefix: str, separator: str) -> str:
    faults = []
    for fault in error.errors():
        # The wavelength that stands in for a plain number is not something that the user wrote.
        name = separator.join(str(part) for part in fault["loc"] if part not in (1.0, "1.0"))
        reason = {"extra_forbidden": "no such property", "model_type": "should be a mapping of names to values"}
        faults.append(f"{prefix}{name or 'the file'}: {reason.get(fault['type'], fault['msg'])}")
    return "; ".join(faults)
