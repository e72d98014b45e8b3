include { contentsOf } from '../functions/inputs'
include { SETTLE; SETTLE as SETTLE_FIRST } from './settle'

// Builds a sample's truth, or checks its reference, from the calls that there are before its reads are selected.
workflow FIRST_TRUTH {
    take:
    plan
    drawn // [meta, map with the sample's `batches` and its `given` calls]
    references // from TRUTH

    main:
    kinds = drawn.join(references).combine(plan).branch { meta, reads, genome, p ->
        settled: settlingOf(meta, p).first
        return [meta, genome, settlingOf(meta, p), settlingOf(meta, p).first == 'calls' ? givenCalls(meta, reads, p) : firstPass(reads, p)]
        other: true
        return [meta, genome + [given_mask: genome.mask]]
    }
    SETTLE_FIRST(
        kinds.settled.map { meta, genome, settling, sets ->
            settleInputs(meta + [part: meta.sample + (settling.last ? '.first' : '')], settling, sets, genome.reference, genome.mask, [])
        }
    )
    folders = SETTLE_FIRST.out.map { meta, paths -> [meta.subMap('sample', 'sample_name'), [paths].flatten()[0].parent] }
    settled = kinds.settled.join(folders).map { meta, genome, _settling, _sets, folder ->
        [meta, replaced(genome + [given_mask: genome.mask], folder, [reference: 'reference', mask: 'mask.bed', given_mask: 'carried/given_mask.bed'])]
    }
    truths = settled.mix(kinds.other)
    results = folders

    emit:
    truths // as from TRUTH. The `mask` now has the unsettled sites too, and `given_mask` only the user's stretches.
    results // [meta, folder]
}

// Does the same from every basecaller's calls, once the signal has been called, so that the truth favours none.
workflow LAST_TRUTH {
    take:
    plan
    selected // from SELECT
    calls // from CALL

    main:
    kinds = selected.combine(plan).branch { meta, found, p ->
        settled: settlingOf(meta, p).last
        other: true
        return [meta, found]
    }
    by_sample = calls.map { meta, paths, _speeds -> [meta.subMap('sample', 'sample_name'), [(meta.basecaller_name): [paths].flatten()]] }.groupTuple()
    SETTLE(
        kinds.settled.join(by_sample).map { meta, found, p, sets ->
            // The first pass called the test reads among others, which give the truth more depth.
            def all = sets.collectEntries() + firstPass(found, p)
            settleInputs(meta + [part: meta.sample], settlingOf(meta, p), all, found.reference, found.given_mask, [found.tested, found.consensus_regions].unique())
        }
    )
    folders = SETTLE.out.map { meta, paths -> [meta.subMap('sample', 'sample_name'), [paths].flatten()[0].parent] }
    settled = kinds.settled.join(folders).map { meta, found, _p, folder ->
        def names = [reference: 'reference', mask: 'mask.bed', tested: "carried/${found.tested.name}", consensus_regions: "carried/${found.consensus_regions.name}"]
        [meta, replaced(found, folder, names)]
    }
    samples = settled.mix(kinds.other)
    results = folders

    emit:
    samples // as from SELECT
    results // [meta, folder]
}

// Rebuilds the truth from the calls of a trained model and of its parent, for another round of training.
workflow RESETTLE {
    take:
    plan
    recalled // from RECALL

    main:
    SETTLE(
        recalled.combine(plan).map { meta, _folder, found, calls, p ->
            def sets = firstPass(found, p) + [(meta.basecaller_name): calls]
            settleInputs(meta + [part: "${meta.sample}.${meta.stage}".toString()], settlingOf(meta, p), sets, found.reference, found.given_mask, [found.excluded])
        }
    )
    truths = SETTLE.out.map { meta, paths -> [meta.findAll { key, _value -> key != 'part' }, [paths].flatten()[0].parent] }
    relabelled = recalled.join(truths).map { meta, folder, found, _calls, truth ->
        [meta, folder, replaced(found, truth, [reference: 'reference', mask: 'mask.bed', excluded: "carried/${found.excluded.name}"])]
    }

    emit:
    relabelled // [meta, the model's folder, the sample's files with the new truth]
}

def settlingOf(meta, plan) {
    return plan.samples.find { sample -> sample.id == meta.sample }.settling
}

// These two give lists of files by the basecaller's name.
def givenCalls(meta, reads, plan) {
    return plan.calls.findAll { set -> set.sample == meta.sample }.collectEntries { set -> [set.name, [reads.given[set.id]]] }
}

def firstPass(reads, plan) {
    def paths = reads.batches*.calls.flatten()
    return paths ? [(plan.basecallers.find { caller -> caller.id == plan.first_basecaller }.name): paths] : [:]
}

def settleInputs(meta, settling, sets, reference, mask, stretches) {
    def names = sets.keySet().sort().collectMany { name -> [name] * sets[name].size() }
    def paths = sets.keySet().sort().collectMany { name -> sets[name] }
    return [meta + contentsOf(paths), settling.options, names, paths, reference, mask, stretches]
}

// The truth's folder has only the files that it changes, so a reference that is kept makes no later task run again.
def replaced(found, folder, names) {
    return found + names.collectEntries { key, name -> [key, folder.resolve(name.toString())] }.findAll { _key, path -> path.exists() }
}
