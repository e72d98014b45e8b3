// Keeping one run's results from mixing with another's, without losing any.

include { everythingBelow } from '../functions/inputs'

def conclusions() {
    return ['report.html', 'summary.tsv', 'summary.json', 'poremark_mqc.tsv', 'tables']
}

def resultsIn(outdir) {
    def names = conclusions() + ['truth', 'barcodes', 'selection', 'calls', 'reads', 'consensus', 'models']
    return names.collect { name -> outdir.resolve(name) }.findAll { path -> path.exists() }
}

def outdirProblem(outdir, inputs) {
    if (outdir.exists() && !outdir.isDirectory()) {
        return "--outdir: ${outdir.toUriString()} is a file"
    }
    def present = resultsIn(outdir)
    def clash = inputs.find { input -> input.scheme == outdir.scheme && present.any { path -> input.normalize().startsWith(path.normalize()) } && input.exists() }
    if (clash) {
        return "--outdir: the results would replace the input ${clash.toUriString()}; choose another folder"
    }
    return present && !outdir.resolve('.poremark-run').exists() ? "--outdir: poremark did not write ${present[0].toUriString()} and will not replace it; choose another folder" : null
}

// Whether this run now has the folder to itself, until it ends in any way.
def lockOutdir(outdir) {
    outdir.mkdirs()
    def path = outdir.resolve('.poremark-lock')
    if (path.scheme != 'file') {
        return takeLease(path)
    }
    def opened = new RandomAccessFile(path.toFile(), 'rw')
    workflow.onComplete { opened.close() }
    try {
        return opened.getChannel().tryLock() != null
    }
    catch (IOException _unsupported) {
        return takeLease(path)
    }
}

// Where there are no locks, a run writes the time every 20 seconds. After a minute of silence it counts as killed.
def takeLease(path) {
    def session = workflow.sessionId.toString()
    def held = path.exists() ? path.text.tokenize() : []
    if (held && held[0] != session && System.currentTimeMillis() - held[1].toLong() < 60000) {
        return false
    }
    def renew = { -> path.setText("${session} ${System.currentTimeMillis()}") }
    // Of runs that start together, the last to write has the folder.
    renew.call()
    Thread.sleep(2000)
    if (!path.text.startsWith(session)) {
        return false
    }
    def timer = java.util.concurrent.Executors.newSingleThreadScheduledExecutor()
    timer.scheduleWithFixedDelay(renew, 20, 20, java.util.concurrent.TimeUnit.SECONDS)
    workflow.onComplete {
        timer.shutdown()
        timer.awaitTermination(20, java.util.concurrent.TimeUnit.SECONDS)
        path.delete()
    }
    return true
}

// Moves another run's results to earlier_runs/N. A resumed run keeps what its stages wrote, but concludes afresh.
def clearOutdir(outdir, run) {
    def marker = outdir.resolve('.poremark-run')
    def present = resultsIn(outdir)
    if (marker.exists() && marker.text == run) {
        present.findAll { path -> path.name in conclusions() }.each { path -> path.isDirectory() ? path.deleteDir() : path.delete() }
    }
    else if (present) {
        def earlier = outdir.resolve("earlier_runs/${(1..1000000).find { number -> !outdir.resolve("earlier_runs/${number}").exists() }}")
        earlier.mkdirs()
        present.each { path -> moveInto(earlier, path) }
    }
    marker.setText(run)
}

// An object store has no folders to rename, so there each file is moved.
def moveInto(folder, path) {
    if (path.scheme == 'file' || !path.isDirectory()) {
        return path.moveTo(folder.resolve(path.name))
    }
    everythingBelow(path).findAll { found -> !found.isDirectory() }.each { found ->
        found.moveTo(folder.resolve(path.name).resolve(path.relativize(found).toString()))
    }
    return path.deleteDir()
}

// Nextflow adds the trace and the timeline; see conf/publishing.config.
def writeRunInformation(outdir, plan) {
    def folder = outdir.resolve('pipeline_info')
    def started = workflow.start.format('yyyy-MM-dd_HH-mm-ss')
    def versions = plan.versions + [nextflow: nextflow.version.toString(), pipeline_commit: workflow.commitId]
    folder.mkdirs()
    [params: plan.settings, software_versions: versions].each { name, values ->
        folder.resolve("${name}_${started}.json").setText(groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(values)) + '\n')
    }
}
