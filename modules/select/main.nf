include { contentsOf; pathAt } from '../functions/inputs'
include { readJson } from '../functions/json'
include { CHOOSE_READS } from './choose_reads'

// Decides once, for all basecallers, which of each sample's reads are tested and which train.
workflow SELECT {
    take:
    plan
    draws // from ESTIMATE
    drawn // from DRAW_CALLS
    references // from TRUTH

    main:
    located = drawn.join(references).combine(plan).map { meta, reads, genome, p -> [meta, reads + genome, p.samples.find { sample -> sample.id == meta.sample }] }
    CHOOSE_READS(located.combine(plan).combine(draws).map { meta, found, sample, p, d -> selectionInputs(meta, found, sample.selecting, p, d) })
    samples = located
        .join(CHOOSE_READS.out.map { meta, folder, lists -> [meta.subMap('sample', 'sample_name'), folder, lists] })
        .map { meta, found, sample, folder, lists -> [meta, found + selected(folder) + batchesIn(lists, found.batches) + (sample.role == 'train' ? [test: []] : [:])] }
    refusals = samples.flatMap { meta, found -> found.untested.collect { name, cause -> [meta + [basecaller_name: name], 'holding out', cause] } }
    results = samples.map { meta, found -> [meta, found.selection] }

    emit:
    // [meta, map] for each sample. The map has what DRAW_CALLS and TRUTH found, and:
    //   selection                              the folder from poremark-select
    //   manifest, tested                       the test reads, and the stretches of the genome that they are scored on
    //   consensus_manifest, consensus_regions  the same for a consensus
    //   test, train                            batches of signal
    //   duplex                                 the test reads again, in batches of whole channels
    //   untested                               why a trained model cannot be tested on this sample, by the model's name
    samples
    refusals // [meta, stage, cause]
    results // [meta, folder]
}

def selectionInputs(meta, found, selecting, plan, draws) {
    def placing = selecting.placing_calls ? [found.given[selecting.placing_calls]] : []
    def call_sets = selecting.call_sets.collect { id -> found.given[id] }
    def lineages = selecting.lineages.collect { folder -> pathAt(folder) }
    def options = [
        select: "${plan.options.select} ${selecting.options} ${draws.samples[meta.sample].select}".toString(),
        batches: found.batches ? draws.batches : null,
        placed_by: selecting.placed_by,
    ]
    return [meta + contentsOf(placing + call_sets), options, found.reference, found.index, found.batches*.calls.flatten(), call_sets, lineages, found.records, found.regions, placing]
}

def selected(folder) {
    def summary = readJson(folder.resolve('summary.json'))
    def whole = [manifest: folder.resolve('manifest.tsv'), tested: folder.resolve('tested.bed')]
    def deep = summary.drawn?.region_reads ? [manifest: folder.resolve('consensus_manifest.tsv'), tested: folder.resolve('consensus.bed')] : whole
    return whole + [selection: folder, consensus_manifest: deep.manifest, consensus_regions: deep.tested, untested: summary.untested_models]
}

// The batches that `poremark-route batches` listed in that folder, made of the sample's shards.
def batchesIn(folder, shards) {
    def listing = readJson(folder.resolve('batches.json'))
    def by_name = shards.collectEntries { shard -> [shard.name, shard] }
    def first_calls = shards*.calls.flatten().collectEntries { path -> [path.name, path] }
    return ['test', 'train', 'duplex'].collectEntries { use ->
        def batches = (listing[use] ?: []).collect { entry ->
            def own = entry.shards.collect { name -> by_name[name] }
            [
                name: entry.name,
                signal: own*.signal.flatten(),
                index: [folder.resolve(entry.reads)],
                calls: entry.calls.collect { name -> first_calls[name] ?: folder.resolve(name) },
                whole: entry.whole && own.every { shard -> shard.whole },
            ]
        }
        [use, batches]
    }
}
