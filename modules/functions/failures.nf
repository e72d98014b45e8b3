// A task that concerns one basecaller or sample may fail without stopping the others. These keep what went wrong.

def failureFolder() {
    return workDir.resolve("failures/${workflow.runName}-${workflow.start.toEpochSecond()}")
}

// An `errorStrategy`: try again after being killed for memory, time or pre-emption; else note the cause and skip the job.
def retryOrSkip(task, meta, stage) {
    def killed = task.exitStatus in task.ext.retried_statuses
    // `task.maxRetries` would ask the `errorStrategy` for its default, and so call this without end.
    if (killed && task.attempt <= (task.get('maxRetries') as Integer)) {
        return 'retry'
    }
    def errors = task.workDir?.resolve('.command.err')
    def lines = errors?.exists() ? errors.readLines().findAll { line -> line.trim() }.reverse() : []
    def cause = killed
        ? "killed ${task.attempt} times, probably for memory or time; the last limits were ${task.memory} and ${task.time}"
        : lines.find { line -> line.startsWith('Error: ') } ?: "${lines.find() ?: 'no message'} (exit status ${task.exitStatus})"
    // The folders into which Nextflow stages inputs mean nothing to the user.
    def message = (cause.toString() - ~/^Error: /).replaceAll(/\bstaged\/[a-z_]+\d*\//, '')
    try {
        noteFailure(meta, stage, message)
        return 'ignore'
    }
    catch (IOException _full) {
        // The disk is full, so nothing else can succeed.
        return 'finish'
    }
}

def noteFailure(meta, stage, message) {
    def failure = [sample: meta.sample_name ?: meta.sample ?: meta.truth, basecaller: meta.basecaller_name, stage: stage.toString(), message: message]
    failureFolder().mkdirs()
    failureFolder().resolve(failure.subMap('sample', 'basecaller', 'stage').toString().md5()).setText(groovy.json.JsonOutput.toJson(failure))
}
