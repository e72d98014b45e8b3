include { retryOrSkip } from '../functions/failures'
include { flags; quote; words } from '../functions/shell'

// Runs a model's fast paths beside the plain one, once for all its tasks, on whichever batch is ready first.
process CHECK_BACKEND {
    tag "${meta.basecaller}"
    label 'engine'
    label 'basecaller'
    errorStrategy { retryOrSkip(task, meta, 'checking the backend') }
    // A resumed run may meet another batch first. It finds this outcome, and so repeats no basecalling.
    storeDir { workflow.workDir.resolve("backend_checks/${[workflow.sessionId, meta, caller.check_args, task.ext.device, origin].toString().md5()}").toUriString() }
    // Two stages may check one model at once. Moving the later folder onto the earlier would fail the basecaller.
    stageOutMode 'copy'

    input:
    tuple val(meta), val(caller), val(origin), path(model, stageAs: 'staged/model/*'), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*')

    output:
    tuple val(meta), path('checked')

    script:
    """
    poremark-check-backend ${model ?: quote(caller.model)} ${signal} ${flags(read_ids: index, device: task.ext.device)} \\
        ${words(caller.check_args)} --threads ${task.cpus} ${task.ext.args ?: ''} -o checked
    """

    stub:
    """
    mkdir checked && touch checked/summary.json
    """
}
