// Looking at the user's files, which only Nextflow can do on every kind of storage.

// The path as it is written: `[` and `*` are letters here, not a pattern.
def pathAt(address) {
    return file(address.toString(), glob: false)
}

def optionalFile(address) {
    return address ? pathAt(address) : []
}

// For a value that is a file if there is one, and else a name.
def fileIfPresent(address) {
    return address && pathAt(address).exists() ? pathAt(address) : []
}

def everythingBelow(folder) {
    return java.nio.file.Files.walk(folder, java.nio.file.FileVisitOption.FOLLOW_LINKS).toArray().toList()
}

// Changes when one of the files does.
def stampOf(paths) {
    return paths.findAll { path -> !path.isDirectory() }.collect { path -> "${path.toUriString()} ${path.size()} ${path.lastModified()}".toString() }.sort().join('\n').md5()
}

// A model's own folder or file, or [] for a name. A folder that training published has one inside it for each tool.
def modelOf(caller) {
    def given = fileIfPresent(caller.model_path)
    return (given instanceof Path) && given.isDirectory() && given.resolve('summary.json').exists() && given.resolve(caller.export).exists() ? given.resolve(caller.export) : given
}

// The `contents` entry of `meta` for a task that reads these paths; nothing unless some are folders.
def contentsOf(paths) {
    def folders = paths.findAll { path -> (path instanceof Path) && path.isDirectory() }
    return folders ? [contents: stampOf(folders.collectMany { folder -> everythingBelow(folder) })] : [:]
}

// The same for each of some addresses, which may repeat.
def contentsByAddress(addresses) {
    return addresses.toSet().collectEntries { address -> [address, contentsOf([pathAt(address)])] }
}
