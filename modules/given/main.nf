include { basecallerMeta; sampleMeta } from '../functions/channels'
include { contentsByAddress; pathAt } from '../functions/inputs'
include { PICK_BARCODE } from './pick_barcode'

// Each sample's calls made elsewhere. A sample is lost if its barcode cannot be picked from one set of them.
workflow GIVEN {
    take:
    plan

    main:
    wanted = plan.flatMap { p ->
        def sets = p.calls.groupBy { set -> set.sample }
        p.samples.findAll { sample -> sample.has_reads }.collect { sample -> [sampleMeta(sample), sets[sample.id] ?: []] }
    }
    PICK_BARCODE(
        wanted.combine(plan.map { p -> contentsByAddress(p.calls.findAll { set -> set.barcode }*.reads) }).flatMap { meta, sets, contents ->
            sets.findAll { set -> set.barcode }.collect { set -> [meta + basecallerMeta(set) + contents[set.reads], pathAt(set.reads), set.barcode] }
        }
    )
    picked = PICK_BARCODE.out.toList().map { all -> all.collectEntries { meta, folder -> [[meta.sample, meta.basecaller], folder] } }
    calls = wanted
        .combine(picked)
        .map { meta, sets, folders -> [meta, sets.collectEntries { set -> [set.id, set.barcode ? folders[[set.sample, set.id]] : pathAt(set.reads)] }] }
        .filter { _meta, paths -> !paths.containsValue(null) }

    emit:
    calls // [meta, file or folder by basecaller] for each sample that has reads; the map may be empty
}
