include { gatherParts } from '../functions/channels'
include { optionalFile } from '../functions/inputs'
include { readJson } from '../functions/json'
include { SPLIT_BARCODES } from './split_barcodes'

// Gives each sample its own reads. Where the draw did not know their barcodes, the first pass's calls tell them.
workflow DEMULTIPLEX {
    take:
    plan
    sources // from FIRST_PASS
    records // from DRAW
    given // from GIVEN

    main:
    kinds = sources.combine(plan).map { meta, batches, speeds, p -> [meta, batches, speeds, p.sources.find { source -> source.id == meta.sample }] }.branch { meta, batches, speeds, source ->
        mixed: source.kit && batches.any { batch -> !batch.barcode }
        sorted: true
        return [meta, batches, speeds]
    }
    SPLIT_BARCODES(
        kinds.mixed.flatMap { meta, batches, _speeds, source ->
            batches.collect { batch -> [meta + [part: batch.name, parts: batches.size()], source.subMap('kit', 'barcodes'), batch.index, batch.calls, optionalFile(source.kit_file)] }
        },
        plan.map { p -> p.options.demux },
    )
    split = gatherParts(SPLIT_BARCODES.out.routed).join(kinds.mixed).map { meta, folders, batches, speeds, _source ->
        [meta, [batches, folders].transpose().collectMany { batch, folder -> byBarcode(batch, folder) }, speeds]
    }
    by_source = split.mix(kinds.sorted).join(records).map { meta, batches, speeds, drawn -> [meta.sample, batches.groupBy { batch -> batch.barcode }, speeds, drawn] }

    wanted = given.combine(plan).map { meta, sets, p -> [meta, sets, p.samples.find { sample -> sample.id == meta.sample }] }.branch { meta, sets, sample ->
        signal: sample.source
        return [sample.source, meta, sets, sample.barcode]
        none: true
        return [meta, [batches: [], speeds: [], records: [], given: sets]]
    }
    samples = wanted.signal
        .combine(by_source, by: 0)
        .map { _source, meta, sets, barcode, batches, speeds, drawn ->
            [meta, [batches: batches[barcode] ?: [], speeds: speeds, records: drawn.findAll { record -> record.barcode in [barcode, null] }*.path, given: sets]]
        }
        .mix(wanted.none)
    results = SPLIT_BARCODES.out.results

    emit:
    samples // [meta, [batches, speeds: the first pass's, records: the draw's, given: calls made elsewhere, by basecaller]]
    results // [meta, folder]
}

// The shard's signal stays whole; each barcode has its own share of the index and calls.
def byBarcode(batch, folder) {
    return readJson(folder.resolve('barcodes.json')).collect { barcode, name ->
        batch + [barcode: barcode, index: [folder.resolve("${name}/${batch.name}.tsv")], calls: [folder.resolve("${name}/${batch.name}.bam")], whole: false]
    }
}
