include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process FIND_ERRORS {
    tag "${meta.sample} ${meta.basecaller} ${meta.stage}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, "scoring the ${meta.stage}") }

    input:
    tuple val(meta), path(assembly, stageAs: 'staged/assembly/*'), path(companions, stageAs: 'staged/assembly/*'), path(reference, stageAs: 'staged/reference/*'), path(regions, stageAs: 'staged/regions/*'), path(mask, stageAs: 'staged/mask/*')
    val options

    output:
    tuple val(meta), path("${meta.stage}_errors")

    script:
    """
    poremark-score-assembly ${assembly} --reference ${reference} --regions ${regions} --stage ${meta.stage} ${options} \\
        ${flags(sample: meta.sample_name, basecaller: meta.basecaller_name, mask: mask)} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.stage}_errors
    """

    stub:
    """
    mkdir ${meta.stage}_errors && touch ${meta.stage}_errors/summary.json
    """
}
