// JSON is how the wiring and the scripts tell each other things.

def readJson(path) {
    return new groovy.json.JsonSlurperClassic().parseText(path.getText('UTF-8'))
}

// A file for a task to stage. The same value always gives the same untouched file, so `-resume` finds the task done.
def jsonFile(value) {
    def json = groovy.json.JsonOutput.toJson(value)
    def path = workDir.resolve("requests/${json.md5()}.json")
    if (!path.exists() || path.size() != json.size()) {
        path.parent.mkdirs()
        path.setText(json)
    }
    return path
}
