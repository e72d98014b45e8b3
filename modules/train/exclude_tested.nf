include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

// Finds what a training genome shares with any sample's test stretches.
process EXCLUDE_TESTED {
    tag "${meta.truth}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'keeping clear of the test genome') }

    input:
    tuple val(meta), path(reference, stageAs: 'staged/reference/*'), path(tested_references, stageAs: 'staged/tested_reference*/*'), path(tested, stageAs: 'staged/tested*/*')

    output:
    tuple val(meta), path("${meta.truth}.excluded.bed")

    script:
    """
    poremark-guard --reference ${reference} ${flags(tested_reference: tested_references, tested: tested)} \\
        --threads ${task.cpus} -o ${meta.truth}.excluded.bed
    """

    stub:
    """
    touch ${meta.truth}.excluded.bed
    """
}
