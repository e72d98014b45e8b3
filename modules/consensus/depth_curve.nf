include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process DEPTH_CURVE {
    tag "${meta.sample} ${meta.basecaller}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'depth curve') }

    input:
    tuple val(meta), path(part), path(reference, stageAs: 'staged/reference/*'), path(mask, stageAs: 'staged/mask/*')
    val options

    output:
    tuple val(meta), path('depth')

    script:
    """
    poremark-consensus-step depth ${part} --reference ${reference} ${options} \\
        ${flags(sample: meta.sample_name, basecaller: meta.basecaller_name, mask: mask)} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o depth
    """

    stub:
    """
    mkdir depth && touch depth/summary.json
    """
}
