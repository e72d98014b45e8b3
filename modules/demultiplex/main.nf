include { gatherParts; sampleMeta } from '../functions/channels'
include { contentsOf; optionalFile; pathAt } from '../functions/inputs'
include { partsFor; routedShards } from '../functions/shards'
include { READ_BARCODES } from './read_barcodes'
include { SPLIT_BARCODES } from './split_barcodes'

// Gives each sample its own reads.
workflow DEMULTIPLEX {
    take:
    plan
    sources // from FIRST_PASS
    calls // from GIVEN

    main:
    described = sources.combine(plan).map { meta, batches, speeds, p -> [meta, p.sources.find { source -> source.id == meta.sample }, batches, speeds] }
    kinds = described.branch { _meta, source, _batches, _speeds ->
        stated: source.table
        classified: source.kit
        whole: true
    }
    READ_BARCODES(kinds.stated.map { meta, source, batches, _speeds -> [meta + contentsOf([pathAt(source.table)]), pathAt(source.table), source.typed_barcodes, batches*.index.flatten()] })
    barcoded = kinds.stated.join(READ_BARCODES.out.map { meta, tables -> [meta.subMap('sample'), tables] }).mix(kinds.classified.map { item -> item + [null] })
    SPLIT_BARCODES(
        barcoded.flatMap { meta, source, batches, _speeds, tables ->
            batches.collect { batch ->
                [meta + [part: batch.name, parts: batches.size()], source.subMap('kit', 'barcodes'), batch.signal, batch.calls, optionalFile(source.kit_file), tables ? partsFor(batch, tables) : []]
            }
        },
        plan.map { p -> p.options.demux },
    )
    parts = gatherParts(SPLIT_BARCODES.out.pieces)
        .join(described)
        .combine(plan)
        .flatMap { _meta, paths, source, _batches, speeds, p ->
            source.barcodes.withIndex().collect { barcode, number -> [[source.id, barcode], routedShards(paths, "barcode_${number}", p.settings.shard_size), speeds] }
        }
        .mix(kinds.whole.map { _meta, source, batches, speeds -> [[source.id, null], batches, speeds] })
    wanted = calls
        .combine(plan)
        .map { meta, given, p -> [p.samples.find { sample -> sample.id == meta.sample }, given] }
        .branch { sample, _given ->
            signal: sample.source
            none: true
        }
    samples = wanted.signal
        .map { sample, given -> [[sample.source, sample.barcode], sample, given] }
        .combine(parts, by: 0)
        .map { _key, sample, given, batches, speeds -> [sampleMeta(sample), [batches: batches, speeds: speeds, given: given]] }
        .mix(wanted.none.map { sample, given -> [sampleMeta(sample), [batches: [], speeds: [], given: given]] })
    results = SPLIT_BARCODES.out.results

    emit:
    samples // [meta, [batches, speeds: the first pass's speed records, given: calls made elsewhere, by basecaller]]
    results // [meta, folder]
}
