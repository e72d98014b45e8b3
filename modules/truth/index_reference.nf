process INDEX_REFERENCE {
    tag "${meta.truth}"
    label 'aligner'

    input:
    tuple val(meta), path(genome, stageAs: 'staged/genome/*')

    output:
    tuple val(meta), path('reference')

    script:
    """
    poremark-reference ${genome} --threads ${task.cpus} ${task.ext.args ?: ''} -o reference
    """

    stub:
    """
    mkdir reference && touch reference/summary.json
    """
}
