// Publishes the last round's folder. The rounds publish nothing themselves, or a resumed run could leave an earlier one.
process KEEP_ROUND {
    tag "${meta.basecaller}"

    input:
    tuple val(meta), path(folder, stageAs: 'staged/round')

    output:
    tuple val(meta), path("${meta.basecaller}/*")

    script:
    """
    cp -RL ${folder} ${meta.basecaller}
    """
}
