include { withSampleFiles } from '../functions/channels'
include { fileIfPresent } from '../functions/inputs'
include { RUN_POLISHER } from './run_polisher'

// Each polisher starts from the unpolished consensus, so that each is scored on its own.
workflow POLISH {
    take:
    plan
    samples // from SELECT
    calls // from CALL
    drafts // from CONSENSUS

    main:
    with_reads = drafts.map { meta, draft, _companions -> [meta.findAll { key, _value -> key != 'stage' }, draft] }.join(calls)
    RUN_POLISHER(
        withSampleFiles(with_reads, samples, ['consensus_manifest', 'test']).combine(plan).flatMap { meta, draft, reads, _speeds, manifest, batches, p ->
            p.settings.polish.collect { polisher ->
                def signal = polisher == 'nanopolish' ? batches*.signal.flatten().unique() : []
                def model = polisher == 'medaka' ? p.settings.medaka_model : null
                [meta + [stage: polisher], draft, reads, manifest, signal, model, fileIfPresent(model)]
            }
        },
        plan.map { p -> p.options.polish },
    )
    assemblies = RUN_POLISHER.out.map { meta, folder -> [meta, folder.resolve('polished.fasta'), []] }
    results = RUN_POLISHER.out

    emit:
    assemblies // as from CONSENSUS
    results // [meta, folder]
}
