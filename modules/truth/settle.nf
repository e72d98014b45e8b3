include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process SETTLE {
    tag "${meta.sample}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'building the truth') }

    // `names` has the basecaller of each of the `calls`. The stretches are carried over to a truth that is rebuilt.
    input:
    tuple val(meta), val(options), val(names), path(calls, stageAs: 'staged/calls*/*'), path(reference, stageAs: 'staged/reference/*'), path(mask, stageAs: 'staged/mask/*'), path(stretches, stageAs: 'staged/stretches/*')

    output:
    tuple val(meta), path("${meta.part}/*")

    script:
    """
    poremark-truth ${calls} ${flags(basecaller: names, reference: reference, mask: mask, carry: stretches)} ${options} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.part}
    """

    stub:
    """
    mkdir -p ${meta.part}/${reference ? '' : 'reference'} && touch ${meta.part}/{,${reference ? '' : 'reference/'}}summary.json
    """
}
