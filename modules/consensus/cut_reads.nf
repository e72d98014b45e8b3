include { retryOrSkip } from '../functions/failures'

process CUT_READS {
    tag "${meta.sample} ${meta.basecaller}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'consensus') }

    input:
    tuple val(meta), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*'), path(manifest, stageAs: 'staged/manifest/*')
    val options

    output:
    tuple val(meta), path('parts/*.sqlite', arity: '1..*')

    script:
    """
    poremark-consensus-step split ${calls} --reference ${reference} --manifest ${manifest} ${options} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o parts
    """

    stub:
    """
    mkdir parts && touch parts/part_0000{0,1}.sqlite
    """
}
