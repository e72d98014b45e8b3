include { contentsOf; pathAt } from '../functions/inputs'
include { readJson } from '../functions/json'
include { partsFor; routedShards } from '../functions/shards'
include { CHOOSE_READS } from './choose_reads'
include { DIVIDE } from './divide'

// Decides once, for all basecallers, which of each sample's reads are tested and which train.
workflow SELECT {
    take:
    plan
    demultiplexed // from DEMULTIPLEX
    references // from TRUTH

    main:
    located = demultiplexed.join(references).combine(plan).map { meta, reads, genome, p -> [meta, reads + genome, p.samples.find { sample -> sample.id == meta.sample }, p] }
    CHOOSE_READS(located.map { meta, found, sample, p -> selectionInputs(meta, found, sample.selecting, p.options.select) })
    chosen = located
        .join(CHOOSE_READS.out.map { meta, folder, parts -> [meta.subMap('sample', 'sample_name'), folder, parts] })
        .branch { meta, found, sample, p, folder, parts ->
            divided: found.batches && sample.selecting.placed_by
            return [meta, found + selected(folder), parts, sample.role, p.settings.shard_size]
            whole: true
            return [meta, found + selected(folder) + [test: found.batches, train: []]]
        }
    DIVIDE(chosen.divided.flatMap { meta, found, parts, _role, _size -> found.batches.collect { batch -> [meta + [part: batch.name], batch.signal, batch.calls, partsFor(batch, parts)] } })
    divided = chosen.divided.join(DIVIDE.out.map { meta, paths -> [meta.subMap('sample', 'sample_name'), paths] }.groupTuple()).map { meta, found, parts, role, size, paths ->
        def manifests = found.batches.collectEntries { batch -> [batch.name, partsFor(batch, parts)] }
        def train = routedShards(paths, 'train', size).collect { batch -> batch + [manifests: batch.signal.collectMany { piece -> manifests[piece.baseName] }] }
        [meta, found + [test: role == 'train' ? [] : routedShards(paths, 'test', size), train: train]]
    }
    samples = divided.mix(chosen.whole)
    refusals = samples.flatMap { meta, found -> found.untested.collect { name, cause -> [meta + [basecaller_name: name], 'holding out', cause] } }
    results = samples.map { meta, found -> [meta, found.selection] }

    emit:
    // [meta, map] for each sample. The map has what DEMULTIPLEX and TRUTH found, and:
    //   selection                              the folder from poremark-select
    //   manifest, tested                       the test reads, and the stretches of the genome that they are scored on
    //   consensus_manifest, consensus_regions  the same for a consensus
    //   test, train                            batches of signal
    //   untested                               why a trained model cannot be tested on this sample, by the model's name
    samples
    refusals // [meta, stage, cause]
    results // [meta, folder]
}

def selectionInputs(meta, found, selecting, options) {
    def placing = selecting.placing_calls ? [found.given[selecting.placing_calls]] : selecting.placed_by ? found.batches*.calls.flatten() : []
    def call_sets = selecting.call_sets.collect { id -> found.given[id] }
    def lineages = selecting.lineages.collect { folder -> pathAt(folder) }
    return [meta + contentsOf(placing + call_sets), "${options} ${selecting.options}".toString(), found.reference, found.batches*.index.flatten(), placing, call_sets, lineages]
}

def selected(folder) {
    def manifest = folder.resolve('manifest.tsv')
    def tested = folder.resolve('tested.bed')
    def untested = readJson(folder.resolve('summary.json')).untested_models
    return [selection: folder, manifest: manifest, tested: tested, consensus_manifest: manifest, consensus_regions: tested, untested: untested]
}
