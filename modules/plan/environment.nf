// A run's first task may find no poremark to run. It then says what to do, in place of Python's traceback.

def requirePoremark() {
    return 'poremark-check --help > /dev/null 2>&1 || exit 78'
}

// An `errorStrategy`.
def explainMissingPoremark(task) {
    if (task.exitStatus != 78) {
        return task.exitStatus in task.ext.retried_statuses ? 'retry' : 'finish'
    }
    log.error(
        "The tasks cannot find poremark ${workflow.manifest.version}, the Python package that does the work. " +
            'Add `-profile conda`, which installs it for you; or build the images with `make images` and add `-profile docker`; ' +
            "or run `pip install '${projectDir}[engine]'` and then `poremark run` with the same options. Nothing was run."
    )
    return 'ignore'
}
