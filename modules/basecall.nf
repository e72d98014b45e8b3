include { carryOn } from './functions/failures'
include { routedShards } from './functions/shards'
include { flags; quote; words } from './functions/shell'

process ENGINE {
    tag "${job.owner} ${job.id} ${shard}"
    label 'engine'
    label 'basecaller'
    errorStrategy { carryOn(task, job, 'basecalling') }
    publishDir path: { "${params.outdir}/calls/${job.owner}/${job.id}" }, pattern: '*.bam', mode: 'copy', overwrite: true

    input:
    tuple val(job), val(shard), val(caller), path(model, stageAs: 'staged/model/*'), path(signal, stageAs: 'staged/signal/*')

    output:
    tuple val(job), path("${shard}.bam"), path("${shard}.json")

    script:
    """
    poremark-basecall ${model ?: quote(caller.model)} ${signal} ${words(caller.args)} \\
        ${flags(emit_moves: job.moves)} --threads ${task.cpus} --speed ${shard}.json -o ${shard}.bam
    """

    stub:
    """
    touch ${shard}.{bam,json}
    """
}

process GROUP_CHANNELS {
    tag "${job.owner} ${shard}"
    errorStrategy { carryOn(task, job, 'grouping by channel') }

    input:
    tuple val(job), val(shard), path(signal, stageAs: 'staged/signal/*')

    output:
    tuple val(job), path('routed/channels_*/*')

    script:
    """
    poremark-route channel ${signal} --groups ${job.shards} --name ${shard} -o routed
    """

    stub:
    """
    mkdir -p routed/channels_0000 && touch routed/channels_0000/${shard}.{pod5,tsv}
    """
}

process CONVERT {
    tag "${format}"
    errorStrategy { carryOn(task, [:], "converting to ${format}") }

    input:
    tuple val(key), val(format), path(signal, stageAs: 'staged/signal/*')

    output:
    tuple val(key), path('converted')

    script:
    """
    poremark-external convert ${signal} --format ${format} -o converted
    """

    stub:
    """
    mkdir converted && touch converted/reads
    """
}

// Plain Bash, since a basecaller's container need not have Python.
process EXTERNAL {
    tag "${job.owner} ${job.id} ${shard}"
    label 'basecaller'
    ext gpu: { caller.gpu }, image: 'cpu', own_image: { caller.container }
    errorStrategy { carryOn(task, job, 'basecalling') }

    input:
    tuple val(job), val(shard), val(caller), path(model, stageAs: 'staged/model/*'), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*')

    output:
    tuple val(job), val(shard), val(caller), path('output'), path('record.txt'), path('index/*')

    script:
    def gpu = caller.gpu && params.gpu.toString().toBoolean()
    """
    signal=${caller.signal == 'pod5' ? 'staged/signal' : 'staged/signal/converted'} output=output threads=${task.cpus} gpu=${gpu}
    model=${model ?: quote(caller.model)}
    args=(${words(caller.args)})
    mkdir output index && cp ${index} index/
    if \$gpu; then hardware=\$(nvidia-smi \${CUDA_VISIBLE_DEVICES:+--id=\${CUDA_VISIBLE_DEVICES%%,*}} --query-gpu=name --format=csv,noheader | sed -n 1p); else hardware=\$(sed -n '0,/^model name/s/^model name.*: //p' /proc/cpuinfo); fi
    version=\$( (eval ${quote(caller.version)}) 2>&1 | sed -n '/[0-9]/{p;q}') || true
    printf '%s=%s\\n' tool ${quote(caller.tool)} model "\${model##*/}" version "\$version" hardware "\$hardware" threads ${caller.own_threads && !gpu ? "''" : task.cpus} started "\$(date +%s.%N)" > record.txt
    (set +u; eval ${quote(caller.command)})
    echo "ended=\$(date +%s.%N)" >> record.txt
    """

    stub:
    """
    mkdir output index && touch record.txt output/calls.bam index/${shard}.tsv
    """
}

process COLLECT {
    tag "${job.owner} ${job.id} ${shard}"
    errorStrategy { carryOn(task, job, 'basecalling') }
    publishDir path: { "${params.outdir}/calls/${job.owner}/${job.id}" }, pattern: '*.bam', mode: 'copy', overwrite: true

    input:
    tuple val(job), val(shard), val(caller), path('output'), path('record.txt'), path(index, stageAs: 'staged/index/*'), path(lineage, stageAs: 'staged/model/*')

    output:
    tuple val(job), path("${shard}.bam"), path("${shard}.json")

    script:
    """
    poremark-external collect output ${flags(pattern: caller.outputs, index: index, model: lineage)} --record record.txt \\
        --speed ${shard}.json -o ${shard}.bam
    """

    stub:
    """
    touch ${shard}.{bam,json}
    """
}

// Calls each job's shards as separate tasks. A job with a failed shard is dropped whole, never scored in part.
workflow BASECALL {
    take:
    jobs // [job, basecaller, model, shards], where a job has an owner, and the basecaller's id and name

    main:
    sized = jobs
        .map { job, caller, model, shards -> [job + [shards: shards.size()], caller, model, shards] }
        .branch { job, caller, _model, _shards ->
            scattered_pairs: caller.duplex && job.shards > 1
            ready: true
        }
    GROUP_CHANNELS(sized.scattered_pairs.flatMap { job, _caller, _model, shards -> shards.collect { shard -> [job, shard.name, shard.signal] } })
    by_channel = GROUP_CHANNELS.out.groupTuple().filter { job, files -> files.size() == job.shards }.join(sized.scattered_pairs).map { job, files, caller, model, _shards ->
        def groups = files.flatten()*.parent*.name.unique().sort()
        def shards = groups.collect { group -> routedShards(files, group, Long.MAX_VALUE)[0] + [name: group] }
        [job + [shards: shards.size()], caller, model, shards]
    }
    tasks = sized.ready
        .mix(by_channel)
        .flatMap { job, caller, model, shards -> shards.collect { shard -> [job: job, caller: caller, model: model, shard: shard] } }
        .branch { t ->
            engine: t.caller.tool == 'poremark'
            pod5: t.caller.signal == 'pod5'
            converted: true
        }

    ENGINE(tasks.engine.map { t -> [t.job, t.shard.name, t.caller, t.model, t.shard.signal] })

    // Tools that read the same format share one conversion.
    keyed = tasks.converted.map { t -> ["${t.caller.signal} ${t.shard.signal}".md5(), t] }
    CONVERT(keyed.unique { key, _t -> key }.map { key, t -> [key, t.caller.signal, t.shard.signal] })
    external = keyed.combine(CONVERT.out, by: 0).map { _key, t, folder -> t + [signal: folder] }.mix(tasks.pod5.map { t -> t + [signal: t.shard.signal] })
    EXTERNAL(external.map { t -> [t.job, t.shard.name, t.caller, t.model, t.signal, t.shard.index] })
    COLLECT(EXTERNAL.out.map { job, shard, caller, output, noted, index -> [job, shard, caller, output, noted, index, caller.lineage ?: []] })

    emit:
    // [job, calls, speed records], the last two in the order of the shards' names
    ENGINE.out
        .mix(COLLECT.out)
        .map { job, calls, speed -> [groupKey(job, job.shards), calls, speed] }
        .groupTuple()
        .filter { key, calls, _speeds -> calls.size() == key.groupSize }
        .map { key, calls, speeds -> [key.groupTarget, calls.toSorted { path -> path.name }, speeds.toSorted { path -> path.name }] }
}
