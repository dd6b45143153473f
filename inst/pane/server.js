import { complain } from "./dom.js";
class Refusal extends Error {
    constructor(status) {
        super(`HTTP ${status}`);
        this.status = status;
    }
}
async function request(path, body) {
    const headers = { "X-Hal-Token": /^#([\w-]*)/.exec(location.hash)?.[1] ?? "" };
    const response = await fetch(path, { method: body === undefined ? "GET" : "POST", headers, body });
    if (!response.ok) {
        throw new Refusal(response.status);
    }
    return response;
}
export async function send(command) {
    try {
        await request("command", JSON.stringify(command));
        return true;
    }
    catch (error) {
        complain(`That did not reach R (${error.message}).`);
        return false;
    }
}
export function sends(command) {
    return () => void send(command);
}
export async function upload(file) {
    return (await request(`upload/${encodeURIComponent(file.name)}`, file)).text();
}
export async function blob(number) {
    return (await request(`blob/${number}`)).blob();
}
export async function follow(show, report) {
    const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
    let [version, failures] = [0, 0];
    for (;;) {
        let update;
        try {
            update = (await (await request(`changes/${version}`)).json());
        }
        catch (error) {
            report(error instanceof Refusal && [401, 403].includes(error.status) ? "refused" : "lost");
            version = 0;
            await pause(Math.min(250 * 2 ** failures++, 15000));
            continue;
        }
        const start = performance.now();
        [version, failures] = [update.version, 0];
        report("open");
        show(update);
        await pause(Math.min(4 + 2 * (performance.now() - start), 100));
    }
}
