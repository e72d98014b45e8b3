#!/usr/bin/env nextflow

include { PLAN } from './modules/plan'
include { TRUTH } from './modules/truth'
include { MODELS } from './modules/models'
include { INGEST } from './modules/ingest'
include { DEMULTIPLEX } from './modules/demultiplex'
include { SELECT } from './modules/select'
include { TRAIN } from './modules/train'
include { SURVEY; CALL } from './modules/call'
include { SCORE_READS } from './modules/score_reads'
include { CONSENSUS } from './modules/consensus'
include { POLISH } from './modules/polish'
include { SCORE_ASSEMBLIES } from './modules/score_assemblies'
include { REPORT } from './modules/report'

workflow {
    plan = PLAN()

    TRUTH(plan)
    MODELS(plan)
    INGEST(plan)
    SURVEY(MODELS.out.informed_plan, INGEST.out.sources, MODELS.out.basecallers)
    DEMULTIPLEX(MODELS.out.informed_plan, SURVEY.out.sources)
    SELECT(MODELS.out.informed_plan, TRUTH.out.references, DEMULTIPLEX.out.samples)
    TRAIN(plan, SELECT.out.samples, MODELS.out.basecallers)
    CALL(plan, SELECT.out.samples, MODELS.out.basecallers.mix(TRAIN.out.basecallers))
    SCORE_READS(plan, CALL.out.calls)
    CONSENSUS(plan, CALL.out.calls)
    POLISH(plan, CONSENSUS.out.assemblies, CALL.out.calls)
    SCORE_ASSEMBLIES(plan, CONSENSUS.out.with_companions.mix(POLISH.out.assemblies), CALL.out.calls)

    context = TRUTH.out.results.mix(DEMULTIPLEX.out.results, SELECT.out.results, TRAIN.out.results)
    consensus = SCORE_ASSEMBLIES.out.results.mix(CONSENSUS.out.results, POLISH.out.results)
    REPORT(plan, SCORE_READS.out.results, context.mix(consensus))
}
