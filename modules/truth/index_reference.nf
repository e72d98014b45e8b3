include { flags } from '../functions/shell'

process INDEX_REFERENCE {
    tag "${meta.truth}"
    label 'aligner'

    input:
    tuple val(meta), path(genome, stageAs: 'staged/genome/*'), path(annotation, stageAs: 'staged/annotation/*')

    output:
    tuple val(meta), path('reference')

    script:
    """
    poremark-reference ${genome} ${flags(annotation: annotation)} --threads ${task.cpus} ${task.ext.args ?: ''} -o reference
    """

    stub:
    """
    mkdir reference && touch reference/summary.json
    """
}
