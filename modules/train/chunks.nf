include { retryOrSkip } from '../functions/failures'
include { flags; quote } from '../functions/shell'

def chunkJobs(found) {
    return found.train.collect { batch ->
        [found.meta + [part: batch.name, parts: found.train.size()], batch.signal, batch.index, batch.calls, found.reference, [found.excluded, found.mask].flatten()]
    }
}

process CHUNKS {
    tag "${meta.sample} ${meta.part}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'making chunks') }

    input:
    tuple val(meta), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*'), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*'), path(masks, stageAs: 'staged/mask*/*')
    tuple val(parent_name), path(parent, stageAs: 'staged/model/*')
    path shared_reads
    val options

    output:
    tuple val(meta), path("${meta.sample}.${meta.part}")

    script:
    """
    poremark-chunks ${parent ?: quote(parent_name)} ${signal} --reference ${reference} --other-manifest ${shared_reads} \\
        ${flags(sample: meta.sample_name, calls: calls, read_ids: index, manifest: index, mask: masks)} ${options} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.sample}.${meta.part}
    """

    stub:
    """
    mkdir ${meta.sample}.${meta.part} && touch ${meta.sample}.${meta.part}/summary.json
    """
}
