"""Which pore, speed and analyte made a signal, or suit a model. None means that the files do not say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_RATE_TOLERANCE_HZ = 100
# PromethION Plus cells have the R10.4.1 pore, but ONT trains other models for them.
_PROMETHION_PLUS = "r10.4.1 plus"
_PORE_BY_FLOW_CELL = {
    r"FLO-PRO114P": _PROMETHION_PLUS,
    r"FLO-(MIN106|MINSP6|FLG001|PRO00[12])": "r9.4.1",
    r"FLO-MIN107": "r9.5",
    r"FLO-MIN110": "r10.0",
    r"FLO-(MIN|PRO|FLG)111": "r10.3",
    r"FLO-(MIN|PRO)112": "r10.4",
    r"FLO-(MIN|PRO|FLG)114": "r10.4.1",
    r"FLO-SIM": "simulated",
}
# Kits 109 to 112 ran on several pores, so they tell nothing.
_PORE_BY_KIT = {r"[A-Z]+-\w+114": "r10.4.1", r"SQK-(LSK108|RAD00[23]|RBK001)": "r9.4.1"}


@dataclass(frozen=True)
class Chemistry:
    pore: str | None = None
    sample_rate: int | None = None
    speed: int | None = None
    analyte: str = "dna"

    def __str__(self) -> str:
        parts = [
            self.analyte.upper(),
            self.pore and self.pore.capitalize().replace(" plus", " on PromethION Plus"),
            self.speed and f"{self.speed} bases/s",
            self.sample_rate and f"{self.sample_rate} Hz",
        ]
        return ", ".join(str(part) for part in parts if part)

    def conflicts_with(self, other: "Chemistry") -> bool:
        """Whether the two differ in something that both state."""
        rates = (self.sample_rate, other.sample_rate)
        return (
            self.analyte != other.analyte
            or bool(self.pore and other.pore and self.pore != other.pore)
            or bool(self.speed and other.speed and self.speed != other.speed)
            or bool(rates[0] and rates[1] and abs(rates[0] - rates[1]) > _RATE_TOLERANCE_HZ)
        )


def signal_chemistry(flow_cell: str, kit: str, sample_rate: int, details: Mapping[str, str]) -> Chemistry:
    flow_cell, kit = flow_cell.upper(), kit.upper()
    pore = _first_match(_PORE_BY_FLOW_CELL, flow_cell) or _first_match(_PORE_BY_KIT, kit)
    is_rna = (
        flow_cell.endswith("RA") or kit.startswith(("SQK-RNA", "SQK-DRB")) or details.get("experiment_type") == "rna"
    )
    speed = None
    if pore in ("r10.4.1", _PROMETHION_PLUS):
        speed = (
            260 if kit.endswith(("-260", "-APK114")) or details.get("selected_speed_bases_per_second") == "260" else 400
        )
    return Chemistry(pore, sample_rate, speed, "rna" if is_rna else "dna")


def chemistry_in_model_name(name: str) -> Chemistry:
    """What a name in ONT's style, such as `dna_r10.4.1_e8.2_400bps_hac@v5.0.0`, tells."""
    pore = re.search(r"dna_(r\d+(?:\.\d+)+)", name)
    speed = re.search(r"_(260|400)bps", name.replace("_apk_", "_260bps_"))  # The assembly polishing kit runs slowly.
    if "_prom_plus" in name:
        return Chemistry(_PROMETHION_PLUS, None, int(speed[1]) if speed else None)
    version = re.search(r"@v(\d+)\.(\d+)", name)
    rate = None
    if pore and pore[1] == "r9.4.1":
        rate = 4000
    elif pore and pore[1] == "r10.4.1" and version:
        rate = 5000 if (int(version[1]), int(version[2])) >= (4, 2) else 4000
    analyte = "rna" if re.search(r"rna00\d", name) else "dna"
    return Chemistry(pore[1] if pore else None, rate, int(speed[1]) if speed else None, analyte)


def _first_match(table: Mapping[str, str], code: str) -> str | None:
    return next((pore for pattern, pore in table.items() if re.match(pattern, code)), None)
