include { gatherParts } from '../functions/channels'
include { optionalFile } from '../functions/inputs'
include { routedShards } from '../functions/shards'
include { CHECK_BACKEND } from './check_backend'
include { COLLECT } from './collect'
include { CONVERT } from './convert'
include { ENGINE } from './engine'
include { EXTERNAL } from './external'
include { GROUP_CHANNELS } from './group_channels'

// Calls each job's batches as separate tasks, with poremark's engine or with another program.
workflow BASECALL {
    take:
    jobs // [meta, the plan's basecaller, model, batches]

    main:
    kinds = jobs.branch { _meta, caller, _model, batches ->
        scattered_pairs: caller.external?.duplex && batches.size() > 1
        ready: true
    }
    GROUP_CHANNELS(kinds.scattered_pairs.flatMap { meta, _caller, _model, batches -> batches.collect { batch -> [partMeta(meta, batch, batches), batch.signal] } })
    by_channel = gatherParts(GROUP_CHANNELS.out).join(kinds.scattered_pairs).map { meta, paths, caller, model, _batches ->
        def groups = paths.flatten()*.parent*.name.unique().sort()
        [meta, caller, model, groups.collect { group -> routedShards(paths, group, Long.MAX_VALUE)[0] + [name: group] }]
    }
    tasks = kinds.ready
        .mix(by_channel)
        .flatMap { meta, caller, model, batches -> batches.collect { batch -> [partMeta(meta, batch, batches), caller, model, batch.signal, batch.index] } }
        .branch { _meta, caller, _model, _signal, _index ->
            engine: !caller.external
            pod5: caller.external.signal == 'pod5'
            other_format: true
        }

    engine = tasks.engine.branch { task ->
        to_check: task[1].check_args != null
        return [task[0].subMap('basecaller', 'basecaller_name', 'contents'), task]
        unchecked: true
        return task + [[]]
    }
    CHECK_BACKEND(engine.to_check.unique { meta, _task -> meta }.map { meta, task -> [meta, task[1], task[2] ? task[2].toUriString() : task[1].model] + task[2..4] })
    ENGINE(engine.to_check.combine(CHECK_BACKEND.out, by: 0).map { _meta, task, checked -> task + [checked] }.mix(engine.unchecked))

    // Tools that read the same format share one conversion.
    wanted = tasks.other_format.map { task -> [task[0].subMap('sample', 'sample_name', 'part'), task[1].external.signal, task] }
    CONVERT(wanted.unique { meta, format, _task -> [meta, format] }.map { meta, format, task -> [meta, format] + task[3..4] })
    converted = wanted.combine(CONVERT.out, by: [0, 1]).map { _meta, _format, task, folder -> task[0..2] + [folder, task[4]] }
    EXTERNAL(tasks.pod5.mix(converted))
    COLLECT(EXTERNAL.out.map { meta, caller, output, noted, index -> [meta, caller.external.outputs, output, noted, index, optionalFile(caller.lineage)] })

    calls = gatherParts(ENGINE.out.mix(COLLECT.out))

    emit:
    calls // [meta, BAM files, speed records], in the order of the batches' names
}

def partMeta(meta, batch, batches) {
    return meta + [part: batch.name, parts: batches.size()]
}
