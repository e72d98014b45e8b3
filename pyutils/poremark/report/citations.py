"""The works that the methods cite."""

_WORKS = {
    "wick": "Wick RR, Judd LM, Holt KE (2019). Performance of neural network basecalling tools for Oxford Nanopore "
    "sequencing. Genome Biology 20:129. doi:10.1186/s13059-019-1727-y",
    "ferguson": "Ferguson S, McLay T, Andrew RL, Bruhl JJ, Schwessinger B, Borevitz J, Jones A (2022). "
    "Species-specific basecallers improve actual accuracy of nanopore sequencing in plants. Plant Methods. "
    "doi:10.1186/s13007-022-00971-2",
    "minimap2": "Li H (2018). Minimap2: pairwise alignment for nucleotide sequences. Bioinformatics 34:3094–3100.",
    "nextflow": "Di Tommaso P, Chatzou M, Floden EW, Barja PP, Palumbo E, Notredame C (2017). Nextflow enables "
    "reproducible computational workflows. Nature Biotechnology 35:316–319.",
    "abpoa": "Gao Y, Liu Y, Ma Y, Liu B, Wang Y, Xing Y (2021). abPOA: an SIMD-based C library for fast partial order "
    "alignment using adaptive band. Bioinformatics 37:2209–2211.",
    "racon": "Vaser R, Sović I, Nagarajan N, Šikić M (2017). Fast and accurate de novo genome assembly from long "
    "uncorrected reads. Genome Research 27:737–746.",
    "nanopolish": "Loman NJ, Quick J, Simpson JT (2015). A complete bacterial genome assembled de novo using only "
    "nanopore sequencing data. Nature Methods 12:733–735.",
    "medaka": "Oxford Nanopore Technologies. Medaka. github.com/nanoporetech/medaka",
    "miniasm": "Li H (2016). Minimap and miniasm: fast mapping and de novo assembly for noisy long sequences. "
    "Bioinformatics 32:2103–2110.",
    "hifiasm": "Cheng H, Concepcion GT, Feng X, Zhang H, Li H (2021). Haplotype-resolved de novo assembly using phased "
    "assembly graphs with hifiasm. Nature Methods 18:170–175.",
    "skesa": "Souvorov A, Agarwala R, Lipman DJ (2018). SKESA: strategic k-mer extension for scrupulous assemblies. "
    "Genome Biology 19:153.",
    "unicycler": "Wick RR, Judd LM, Gorrie CL, Holt KE (2017). Unicycler: resolving bacterial genome assemblies from "
    "short and long sequencing reads. PLoS Computational Biology 13:e1005595.",
    "pyrodigal": "Larralde M (2022). Pyrodigal: Python bindings and interface to Prodigal, an efficient method for "
    "gene prediction in prokaryotes. Journal of Open Source Software 7:4296.",
    "intervals": "Fay MP, Feuer EJ (1997). Confidence intervals for directly standardized rates: a method based on the "
    "gamma distribution. Statistics in Medicine 16:791–801.",
}


class Citations:
    """Numbers the works in the order in which they are first cited."""

    def __init__(self) -> None:
        self.references: list[str] = []

    def __call__(self, work: str) -> str:
        """Such as " [2]", or nothing for a program without a reference."""
        if not (reference := _WORKS.get(work.lower())):
            return ""
        self.references += [reference] * (reference not in self.references)
        return f" [{self.references.index(reference) + 1}]"
