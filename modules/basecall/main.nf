include { gatherParts } from '../functions/channels'
include { optionalFile } from '../functions/inputs'
include { CHECK_BACKEND } from './check_backend'
include { COLLECT } from './collect'
include { CONVERT } from './convert'
include { ENGINE } from './engine'
include { EXTERNAL } from './external'

// Calls each job's batches as separate tasks, with poremark's engine or with another program.
workflow BASECALL {
    take:
    jobs // [meta, the plan's basecaller, model, batches]

    main:
    tasks = jobs
        .flatMap { meta, caller, model, batches -> batches.collect { batch -> [meta + [part: batch.name, parts: batches.size()], caller, model, batch] } }
        .branch { meta, caller, model, batch ->
            engine: !caller.external
            return [meta, caller, model, batch.signal, batch.index]
            readable: caller.external.signal == 'pod5' && batch.whole
            return [meta, caller, model, batch.signal, batch.index]
            to_convert: true
            return [meta, caller, model, batch.signal, batch.index]
        }

    engine = tasks.engine.branch { task ->
        to_check: task[1].check_args != null
        return [task[0].subMap('basecaller', 'basecaller_name', 'contents'), task]
        unchecked: true
        return task + [[]]
    }
    CHECK_BACKEND(engine.to_check.unique { meta, _task -> meta }.map { meta, task -> [meta, task[1], task[2] ? task[2].toUriString() : task[1].model] + task[2..4] })
    ENGINE(engine.to_check.combine(CHECK_BACKEND.out, by: 0).map { _meta, task, checked -> task + [checked] }.mix(engine.unchecked))

    // Another program gets just its batch's reads, in its own format. Those that read the same format share one conversion.
    wanted = tasks.to_convert.map { task -> [task[0].subMap('sample', 'sample_name', 'part'), task[1].external.signal, task] }
    CONVERT(wanted.unique { meta, format, _task -> [meta, format] }.map { meta, format, task -> [meta, format] + task[3..4] })
    converted = wanted.combine(CONVERT.out, by: [0, 1]).map { _meta, _format, task, folder -> task[0..2] + [folder, task[4]] }
    EXTERNAL(tasks.readable.mix(converted))
    COLLECT(EXTERNAL.out.map { meta, caller, output, noted, index -> [meta, caller.external.outputs, output, noted, index, optionalFile(caller.lineage)] })

    calls = gatherParts(ENGINE.out.mix(COLLECT.out))

    emit:
    calls // [meta, BAM files, speed records], in the order of the batches' names
}
