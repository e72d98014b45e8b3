include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process FIT {
    tag "${meta.basecaller}"
    label 'engine'
    label 'trainer'
    ext mount: { checkpoints }
    errorStrategy { retryOrSkip(task, meta, 'training') }

    input:
    tuple val(meta), val(options), path(chunks, stageAs: 'staged/chunks/*')
    tuple val(parent_name), path(parent, stageAs: 'staged/model/*')
    val checkpoints

    output:
    tuple val(meta), path("${meta.basecaller}/model"), optional: true, emit: model
    tuple val(meta), path("${meta.basecaller}/*"), emit: files

    script:
    """
    poremark-train ${chunks} ${flags(from: parent ?: parent_name ?: null, checkpoint_folder: checkpoints ?: null, device: task.ext.device)} \\
        ${options} --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.basecaller}
    """

    stub:
    """
    mkdir -p ${meta.basecaller}/model && touch ${meta.basecaller}/{summary.json,model/config.toml}
    """
}
