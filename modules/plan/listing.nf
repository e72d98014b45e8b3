// Listing and checking the files that a plan names.

include { everythingBelow; pathAt } from '../functions/inputs'

def matching(pattern) {
    def found = pathAt(pattern).exists() ? [pathAt(pattern)] : files(pattern.toString(), type: 'any')
    return found.findAll { path -> path.exists() }.collect { path -> path.toUriString() }.sort()
}

// The signal files at or below each address of a plan, by the names of the folders between. Each is listed only once,
// since 96 barcodes may share a folder of many thousand files.
def listSignal(plan) {
    def addresses = plan.paths.findAll { input -> input.kind == 'signal' }*.path
    return addresses.toSet().collectEntries { address ->
        def root = pathAt(address)
        def named = (root.isDirectory() ? everythingBelow(root) : [root]).findAll { path -> path.name =~ /(?i)\.(pod5|fast5|[sb]low5)$/ }
        def shown = named.findAll { path -> (path == root || !path.name.startsWith('.')) && !path.isDirectory() }
        def by_folder = shown.groupBy { path -> path == root ? '' : root.relativize(path).parent?.toString() ?: '' }
        [address, by_folder.collectEntries { folder, paths -> [folder.tokenize('/'), paths] }.findAll { names, _paths -> !names.any { name -> name.startsWith('.') } }]
    }
}

// The folders of signal at one address that each of a barcode's names picks out, for the names that pick out any.
def barcodeFolders(listed, address, subfolders) {
    def root = pathAt(address)
    def picked = subfolders.collect { subfolder ->
        // The address may itself be a barcode's folder. An alias could name any folder above it by chance.
        def above = subfolder == subfolders.last() ? [root.name, root.parent?.name] : []
        listed[address].findAll { names, _paths ->
            // Old runs number their folders, so a number is an alias only where MinKNOW puts one.
            subfolder.isInteger() ? "/${root.name}/${names.join('/')}/" =~ "/(pod5|(pod5|fast5)_[a-z]+)/${subfolder}/" : (names + above).any { name -> subfolder.equalsIgnoreCase(name) }
        }
    }
    return picked.findAll().unique()
}

// The signal files at one address, or only those of a barcode, given its folder names.
def signalFiles(listed, address, subfolders) {
    def folders = subfolders ? barcodeFolders(listed, address, subfolders).find() ?: [:] : listed[address]
    return folders.values().collectMany { paths -> paths }.sort { path -> path.toString() }
}

def describeProblem(expected, listed) {
    def path = pathAt(expected.path)
    if (!path.exists()) {
        return 'does not exist'
    }
    if (expected.kind == (path.isDirectory() ? 'file' : 'folder')) {
        return "is not a ${expected.kind}"
    }
    if (path.scheme == 'file' && path.isFile() && !path.size()) {
        return 'is empty'
    }
    if (expected.subfolder && barcodeFolders(listed, expected.path, expected.subfolder).size() > 1) {
        return "has folders named both ${expected.subfolder.join(' and ')}, which may be two samples; write the barcode in full, or give the alias's folder as the signal, with no barcode"
    }
    def staged = expected.kind == 'signal' ? signalFiles(listed, expected.path, expected.subfolder) : [path]
    if (!staged) {
        return expected.subfolder ? "has no signal in a folder named ${expected.subfolder.join(' or ')}; to demultiplex it, give the kit" : 'holds no POD5, FAST5, SLOW5 or BLOW5 signal'
    }
    // Nextflow passes these to Bash unescaped, where `run[1].bam` would stage `run1.bam` instead.
    def unsafe = staged.collect { found -> found.scheme == 'file' ? found.toRealPath().toString() : found.name }.find { text -> text =~ /[$*?\[{\t\n\r]/ }
    return unsafe ? "cannot be staged by Nextflow: rename ${unsafe}, so that it has no tab, line break or any of \$ * ? [ {" : null
}

// What a function gives for each of the paths that the plan expects. Many rows may name one path.
def forEachDistinct(inputs, action) {
    return inputs.collect { input -> input.subMap('path', 'kind', 'subfolder') }.toSet().collectEntries { input -> [input, action.call(input)] }
}

// The files that a run reads, of the paths that the plan expects.
def filesOf(inputs, listed) {
    def found = forEachDistinct(inputs) { input ->
        def path = pathAt(input.path)
        input.kind == 'signal' ? signalFiles(listed, input.path, input.subfolder) : path.isDirectory() ? everythingBelow(path) : [path]
    }
    return found.values().collectMany { paths -> paths }
}

// What is wrong with the paths that the plan expects.
def pathProblems(inputs, listed) {
    def causes = forEachDistinct(inputs) { input -> describeProblem(input, listed) }
    return inputs.findResults { input ->
        def cause = causes[input.subMap('path', 'kind', 'subfolder')]
        cause ? "${input.where}: ${input.path} ${cause}".toString() : null
    }
}
