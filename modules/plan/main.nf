include { basecallerMeta; sampleMeta } from '../functions/channels'
include { contentsByAddress; contentsOf; fileIfPresent; modelOf; pathAt; stampOf } from '../functions/inputs'
include { jsonFile; readJson } from '../functions/json'
include { CHECK; CHECK as REPLAN } from './check'
include { helpText } from './help'
include { filesOf; listSignal; matching; pathProblems; signalFiles } from './listing'
include { clearOutdir; lockOutdir; outdirProblem; writeRunInformation } from './outdir'
include { SIMULATE } from './simulate'
include { TRACE_LINEAGE } from './trace_lineage'

// Checks the run, and takes the output folder for it. poremark/planning/jobs.py describes the plan.
workflow PLAN {
    take:
    stray_words // those on the command line that belong to no parameter

    main:
    if (params.help.toString() == 'true') {
        println(helpText(file("${moduleDir}/../../nextflow_schema.json")))
        System.exit(0)
    }
    typed = params.collectEntries { name, value -> [name, value?.toString()] }.sort()
    if (typed.simulate == 'true') {
        given = SIMULATE().map { folder -> typed + simulatedInputs(folder) }
    }
    else {
        given = channel.value(typed)
    }
    request = given.map { values -> requestFor(values, stray_words) }
    approved = CHECK(request.map { asked -> inputsFor(asked) }).map { json -> approve(readJson(json)) }
    checked = approved.map { p, _listed -> p }
    signal = approved.map { p, listed ->
        p.sources.collectEntries { source -> [source.id, signalFiles(listed, source.signal, source.folder)] }
    }
    started = approved.filter { p, _listed -> !p.settings.estimate }.map { p, listed -> start(p, listed) }

    // The plan is made again if a model proves to be one that poremark trained, or if a sheet has patterns to expand.
    to_trace = started.flatMap { p -> lineageJobs(p) }
    findings = to_trace
        .join(TRACE_LINEAGE(to_trace), remainder: true)
        .map { row -> lineageFound(row[0], row[2]) }
        .filter { found -> found.trained || !found.folder }
        .toSortedList { a, b -> "${a.sample} ${a.basecaller}" <=> "${b.sample} ${b.basecaller}" }
        .map { lineages -> [lineages] }
        .combine(started)
        .combine(request)
        .branch { lineages, p, asked ->
            news: lineages || patternMatches(p)
            return inputsFor(asked + [lineages: lineages, matches: asked.matches + patternMatches(p)])
            none: true
            return p
        }
    plan = REPLAN(findings.news).map { json -> readJson(json) }.mix(findings.none).collect(flat: false).map { plans -> plans[0] }

    emit:
    checked // the plan, as a value, before anything is written to --outdir
    signal // a value: the files of each source
    plan // the plan for the stages, as a value; there is none with --estimate
}

def simulatedInputs(folder) {
    return [signal: 'reads.pod5', reference: 'genome.fasta', reads: 'perfect.bam'].collectEntries { name, path -> [name, folder.resolve(path).toUriString()] }
}

// A `Request` of poremark/planning/request.py.
def requestFor(given, stray_words) {
    def sheets = given.subMap(['input', 'basecallers', 'calls', 'tool_table']).findAll { _name, path -> path && path != 'true' }
    def problems = sheets.collectEntries { name, path -> [name, pathProblems([[path: path, kind: 'file', where: "--${name}"]], [:]).find()] }
    return [
        version: workflow.manifest.version,
        params: given,
        stray_words: stray_words,
        folder: launchDir.toUriString(),
        addresses: sheets.findAll { name, _path -> !problems[name] }.collectEntries { name, path -> [name, pathAt(path).toUriString()] },
        matches: given.subMap(['reads', 'assemblies']).collectEntries { name, pattern -> [name, pattern ? matching(pattern) : []] },
        problems: problems.values().findAll(),
    ]
}

def inputsFor(request) {
    def sheets = request.addresses.collectEntries { name, address -> [name, pathAt(address)] }
    def tools = [file("${moduleDir}/../../conf/basecallers.toml")] + (sheets.tool_table ? [sheets.tool_table] : [])
    return [jsonFile(request), sheets.input ?: [], sheets.basecallers ?: [], sheets.calls ?: [], tools]
}

def patternMatches(plan) {
    return plan.paths.findAll { input -> input.kind == 'pattern' }.collectEntries { input -> [input.path, matching(input.path)] }
}

// With the files that each pattern matches, and the models that are files although they could have been names.
def expectedPaths(plan) {
    def models = (plan.basecallers*.model_path + [plan.settings.medaka_model]).findAll { path -> !(path in plan.paths*.path) && fileIfPresent(path) }
    def matches = patternMatches(plan)
    def inputs = plan.paths.collectMany { input -> matches[input.path]?.collect { path -> input + [path: path, kind: 'file'] } ?: [input] }
    return inputs + models.collect { path -> [path: path, kind: 'any', where: 'model'] }
}

def stop(problems) {
    log.error(problems.size() == 1 ? problems[0] : "${problems.size()} problems:\n  ${problems.join('\n  ')}")
    error('Nothing was run.')
}

// [plan, its signal as listed]
def approve(plan) {
    def expected = expectedPaths(plan)
    def listed = listSignal(plan)
    def clash = outdirProblem(pathAt(plan.settings.outdir), expected.collect { input -> pathAt(input.path) })
    def problems = plan.problems + pathProblems(expected, listed) + [clash].findAll()
    plan.notes.each { note -> log.warn(note) }
    return problems ? stop(problems) : [plan, listed]
}

// A stub run leaves --outdir as it is.
def start(plan, listed) {
    def outdir = pathAt(plan.settings.outdir)
    if (workflow.stubRun) {
        return plan
    }
    if (!lockOutdir(outdir)) {
        stop(["--outdir: another run is writing to ${outdir.toUriString()}; wait for it to end, or choose another folder"])
    }
    // With a changed input it is another run: a task that now fails would otherwise leave its old result standing.
    clearOutdir(outdir, "${workflow.sessionId} ${plan.toString().md5()} ${stampOf(filesOf(expectedPaths(plan), listed))}".toString())
    writeRunInformation(outdir, plan)
    return plan
}

// [meta, a model or calls]. The calls of a sample without signal are read anyway when its reads are chosen.
def lineageJobs(plan) {
    def models = plan.basecallers.findAll { caller -> modelOf(caller) }.collect { caller ->
        // Guppy's model may be given as one file of a folder.
        def model = modelOf(caller)
        def traced = model.isFile() && model.resolveSibling('lineage.json').exists() ? model.parent : model
        [basecallerMeta(caller) + contentsOf([traced]), traced]
    }
    def with_signal = plan.samples.findAll { sample -> sample.source }.collectEntries { sample -> [sample.id, sample] }
    def sets = plan.calls.findAll { set -> with_signal[set.sample] }
    def contents = contentsByAddress(sets*.reads)
    return models + sets.collect { set -> [sampleMeta(with_signal[set.sample]) + basecallerMeta(set) + contents[set.reads], pathAt(set.reads)] }
}

// A `Lineage` of poremark/planning/jobs.py. There is no folder if the task failed.
def lineageFound(meta, folder) {
    def found = folder ? readJson(folder.resolve('summary.json')).subMap('trained', 'records') + [folder: folder.toUriString()] : [:]
    return meta.subMap('sample', 'basecaller') + found
}
