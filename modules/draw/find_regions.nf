include { retryOrSkip } from '../functions/failures'

process FIND_REGIONS {
    tag "${meta.sample}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'choosing regions') }

    input:
    tuple val(meta), val(options), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*')

    output:
    tuple val(meta), path('regions')

    script:
    """
    poremark-draw regions ${calls} --reference ${reference} ${options} --threads ${task.cpus} -o regions
    """

    stub:
    """
    mkdir regions && touch regions/{reads.tsv,regions.bed}
    """
}
