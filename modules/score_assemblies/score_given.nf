include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process SCORE_GIVEN {
    tag "${meta.sample} ${meta.basecaller} ${meta.stage}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, "scoring your assembly (${meta.stage})") }

    input:
    tuple val(meta), path(assembly, stageAs: 'staged/assembly/*'), path(reference, stageAs: 'staged/reference/*'), path(regions, stageAs: 'staged/regions/*'), path(mask, stageAs: 'staged/mask/*'), val(options)

    output:
    tuple val(meta), path("${meta.stage}")

    script:
    """
    poremark-score-assembly ${assembly} --given --reference ${reference} --stage ${meta.stage} ${options} \\
        ${flags(sample: meta.sample_name, basecaller: meta.basecaller_name, regions: regions, mask: mask)} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.stage}
    """

    stub:
    """
    mkdir ${meta.stage} && touch ${meta.stage}/summary.json
    """
}
