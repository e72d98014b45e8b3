include { sampleMeta } from '../functions/channels'
include { optionalFile; pathAt } from '../functions/inputs'
include { ASSEMBLE } from './assemble'
include { INDEX_REFERENCE } from './index_reference'

// Prepares each genome once, however many samples share it.
workflow TRUTH {
    take:
    plan

    main:
    truths = plan
        .flatMap { p -> p.truths }
        .branch { truth ->
            given: truth.reference
            assembled: truth.hifi || truth.illumina_1
            from_calls: true
        }
    ASSEMBLE(
        truths.assembled.map { truth ->
            [[truth: truth.id], truth.samples] + [truth.hifi, truth.illumina_1, truth.illumina_2, truth.nanopore].collect { path -> optionalFile(path) }
        }
    )
    INDEX_REFERENCE(
        truths.given
            .map { truth -> [[truth: truth.id], pathAt(truth.reference), optionalFile(truth.annotation)] }
            .mix(ASSEMBLE.out.map { meta, folder -> [meta, folder.resolve('truth.fasta'), []] })
    )
    references = plan
        .flatMap { p -> p.samples.collect { sample -> [[truth: sample.truth], sample] } }
        .combine(INDEX_REFERENCE.out.mix(truths.from_calls.map { truth -> [[truth: truth.id], []] }), by: 0)
        .map { _truth, sample, folder -> [sampleMeta(sample), [reference: folder, mask: optionalFile(sample.mask)]] }
    results = ASSEMBLE.out

    emit:
    references // [meta, [reference: prepared folder or [], mask: BED or []]] for each sample
    results // [meta, folder]
}
