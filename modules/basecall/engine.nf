include { retryOrSkip } from '../functions/failures'
include { flags; quote; words } from '../functions/shell'

process ENGINE {
    tag "${meta.sample} ${meta.basecaller} ${meta.part}"
    label 'engine'
    label 'basecaller'
    errorStrategy { retryOrSkip(task, meta, 'basecalling') }

    input:
    tuple val(meta), val(caller), path(model, stageAs: 'staged/model/*'), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*'), path(checked, stageAs: 'staged/checked')

    output:
    tuple val(meta), path("${meta.part}.bam"), path("${meta.part}.json")

    script:
    """
    poremark-basecall ${model ?: quote(caller.model)} ${signal} ${flags(read_ids: index, emit_moves: caller.moves, device: task.ext.device, backend: caller.backend, checked: checked)} \\
        ${words(caller.args)} --threads ${task.cpus} ${task.ext.args ?: ''} --speed ${meta.part}.json -o ${meta.part}.bam
    """

    stub:
    """
    touch ${meta.part}.{bam,json}
    """
}
