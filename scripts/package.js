// Builds what the package holds. npm runs this before it packs, and with --if-missing as `prepare`, the only script
// that an install from git gets. `prepare` also runs at each `npx slipway` in a clone, which must not wait for a build.
import { build, hasBuild, removeStaleFiles } from './compile.js';
import { ensureDependencies } from './dependencies.js';
import { checkSystem, ROOT, runScript } from './project.js';

runScript(async () => {
  if (process.argv.includes('--if-missing') && hasBuild()) return;
  checkSystem();
  refuseGlobalFromGit();
  ensureDependencies();
  await build({ checkTypes: false, declaration: true });
  removeStaleFiles();
});

/**
 * Before version 12, npm hands --global down to the install that prepares its temporary clone. What is left is a link to
 * that clone, which it then deletes, or with --install-links two installs that race for one folder.
 */
function refuseGlobalFromGit() {
  if (process.env.npm_config_global === 'true' && /\/tmp\/git-clone\w+\/$/.test(ROOT)) {
    throw new Error(
      'This npm cannot install globally from git. Run "npm pack" with the same URL, and install the tarball that it makes.',
    );
  }
}
