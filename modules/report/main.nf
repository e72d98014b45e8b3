include { failureFolder } from '../functions/failures'
include { pathAt } from '../functions/inputs'
include { jsonFile; readJson } from '../functions/json'
include { COMPARE } from './compare'
include { REFUSE } from './refuse'

// Compares whatever was scored, names whatever failed, and ends the log with the verdict.
workflow REPORT {
    take:
    plan
    scores // [meta, folders] of reads and assemblies; without any there is no report
    context // [meta, folder] from the other stages
    refusals // [meta, stage, cause]

    main:
    REFUSE(refusals)
    // By the time both lists are whole, every task that could fail has ended.
    ended = sortedFolders(scores).combine(sortedFolders(context.mix(REFUSE.out))).map { scored, others ->
        failureLines().each { line -> log.error(line) }
        [scored, others]
    }
    COMPARE(
        ended.combine(plan).filter { scored, _others, _p -> scored }.map { scored, others, p ->
            [jsonFile(plan: p, failures: failures(), nextflow_version: nextflow.version.toString()), scored + others]
        }
    )
    COMPARE.out.summary.combine(plan).subscribe { summary, p -> announceAtEnd(summary, pathAt(p.settings.outdir)) }
}

def sortedFolders(results) {
    return results.flatMap { _meta, folders -> [folders].flatten() }.toSortedList().map { folders -> [folders] }
}

def announceAtEnd(summary, outdir) {
    def text = workflow.stubRun
        ? 'The stub run reached the report. It wrote nothing to --outdir.'
        : "${readJson(summary).verdict.answer}.\nThe report is ${outdir.resolve('report.html').toUriString()}"
    def logger = log
    workflow.onComplete { logger.info("\n${text}") }
}

def failures() {
    def notes = failureFolder().exists() ? failureFolder().listFiles().toList() : []
    return notes.collect { note -> note.text }.sort().collect { json -> new groovy.json.JsonSlurperClassic().parseText(json) }
}

// One line for each cause, however many tasks it brought down.
def failureLines() {
    return failures().groupBy { failure -> failure.message }.collect { message, group ->
        "${message} [${group.collect { failure -> [failure.sample, failure.basecaller].findAll().join(', ') ?: failure.stage }.unique().join('; ')}]"
    }
}
