// The .vsix format: a zip of an extension's files and two XML manifests.

import { zipSync } from "fflate";

const CONTENT_TYPES = `<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension=".cjs" ContentType="application/javascript"/>
  <Default Extension=".js" ContentType="application/javascript"/>
  <Default Extension=".json" ContentType="application/json"/>
  <Default Extension=".txt" ContentType="text/plain"/>
  <Default Extension=".vsixmanifest" ContentType="text/xml"/>
</Types>
`;

const escapeXml = (text) => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

const vsixManifest = (manifest) => `<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="${manifest.name}" Version="${manifest.version}" Publisher="${manifest.publisher}"/>
    <DisplayName>${escapeXml(manifest.displayName)}</DisplayName>
    <Description xml:space="preserve">${escapeXml(manifest.description)}</Description>
    <Properties>
      <Property Id="Microsoft.VisualStudio.Code.Engine" Value="${escapeXml(manifest.engines.vscode)}"/>
      <Property Id="Microsoft.VisualStudio.Code.ExtensionKind" Value="${manifest.extensionKind.join(",")}"/>
    </Properties>
  </Metadata>
  <Installation>
    <InstallationTarget Id="Microsoft.VisualStudio.Code"/>
  </Installation>
  <Dependencies/>
  <Assets>
    <Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json" Addressable="true"/>
  </Assets>
</PackageManifest>
`;

/** `files` maps paths inside the extension to their text. The same input gives the same bytes. */
export function buildVsix(manifest, files) {
  const entries = [
    ["[Content_Types].xml", CONTENT_TYPES],
    ["extension.vsixmanifest", vsixManifest(manifest)],
    ["extension/package.json", `${JSON.stringify(manifest, null, 2)}\n`],
    ...Object.keys(files).sort().map((path) => [`extension/${path}`, files[path]]),
  ];
  // Zip stores local time, so a date given in local time is the same in every time zone.
  const mtime = new Date(2000, 0, 1, 12);
  return zipSync(Object.fromEntries(entries.map(([path, text]) => [path, Buffer.from(text)])), { level: 9, mtime });
}
